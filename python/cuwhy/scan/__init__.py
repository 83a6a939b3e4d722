"""`cuwhy scan`: which values are known, which batches the model sees, and what is counted meanwhile."""
