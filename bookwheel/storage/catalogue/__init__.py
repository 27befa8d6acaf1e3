"""The catalogue: the SQL that both engines run, with a class for each group of tables.

A method is one transaction. A function that takes a connection runs in its caller's transaction.
"""
