"""Files of tables become frames.

Text and Excel files take one road: `layout` finds the header among the first rows, the rest are cut into
`blocks` of text, and `cells` gives each column its type. Parquet, ARFF and svmlight declare their own types.
"""
