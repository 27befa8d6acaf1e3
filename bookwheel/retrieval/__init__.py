"""The one way to search: candidates, fusion, reranking, scores, diversity."""
