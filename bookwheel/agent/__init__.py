"""The tools that agents call, the loop over them, and answers with citations."""
