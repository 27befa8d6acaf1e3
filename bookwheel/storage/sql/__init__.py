"""The catalogue, in the SQL that both backends run. engine.py says what each must supply."""
