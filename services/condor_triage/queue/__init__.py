"""Says why each job is where it is. `why`, `analyze` and the collector all ask here."""
