"""Many light curves, from tables and files, on one machine or a cluster."""
