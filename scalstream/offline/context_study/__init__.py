"""Roegiest and Cormack's experiment (2016): does a document's company change its verdict?"""
