# For teams with their own work pool, whose workers have lvqfro installed. See docs/scheduling.md.
#
#   export LVQFRO_SOURCE=/data/patients.csv LVQFRO_TARGET=diagnosis LVQFRO_OUTPUT=/data/balanced
#   prefect deploy --all
name: lvqfro

# The flow comes from the installed package, so there is no code to pull. A run's folder is then
# temporary: give absolute paths or s3:// addresses.
pull: []

definitions:
  deployment: &deployment
    entrypoint: lvqfro.flows.rebalance.rebalance
    work_pool:
      name: lvqfro
      job_variables:
        env:
          DO_NOT_TRACK: "1"
          GX_ANALYTICS_ENABLED: "false"
          PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY: "false"
    concurrency_limit:
      limit: 1
      collision_strategy: ENQUEUE
    # Prefect stores these in clear. For a database with a password, give the source as env:NAME.
    parameters:
      source: "{{ $LVQFRO_SOURCE }}"
      target: "{{ $LVQFRO_TARGET }}"
      output: "{{ $LVQFRO_OUTPUT }}"

deployments:
  - <<: *deployment
    name: nightly
    description: Rebalances the table every night. Unchanged data publishes nothing.
    schedules:
      - cron: "0 2 * * *"
        timezone: UTC

  - <<: *deployment
    name: on-demand
    description: Rebalances any table, from the run form or with `prefect deployment run`.
