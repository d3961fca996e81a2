"""Roegiest and Cormack's experiment (2016): do the documents around one change its verdict?"""
