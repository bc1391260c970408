"""Files of tables become frames.

Arrow parses text and Parquet, and calamine workbooks. For text and workbooks, `layout` finds the table among
the rows, and `cells` gives each column its type. The other `formats` declare their own types.
"""
