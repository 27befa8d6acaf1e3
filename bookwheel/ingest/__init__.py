"""Files and texts in, passages and vectors out."""
