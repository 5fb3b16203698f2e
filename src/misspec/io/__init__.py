"""Arrays (`values`), tables from files (`tables`), light curves from tables (`curves`)."""
