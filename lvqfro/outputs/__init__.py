"""An output's stored versions: their manifests, the commit, reading and retention."""
