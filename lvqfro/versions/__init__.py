"""Published versions: their manifests, the commit, reading and retention."""
