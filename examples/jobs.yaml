# lvqfro serve examples/jobs.yaml
# Paths are relative to this file. `lvqfro run --help` lists the settings.
tables:
  hypothyroid:
    source: hypothyroid.csv
    target: diagnosis
    output: ../out/hypothyroid
    cron: "0 2 * * *"
    timezone: Europe/Zurich
    settings:
      holdout: 0.25
      validation_share: 0.1
      keep_versions: 30
