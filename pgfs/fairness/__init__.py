"""Which features can join a model without carrying a sensitive attribute into it.

`auditing.audit` is the way in. In the order of its work:

- `roles`, `columns` and `sample` read the options and the table, and keep independent rows.
- `conditioning` and `attribute` model the groups on the admissible columns. `scores` has the test.
- `screening` gives verdicts: on `candidates` alone (`verdicts`), and on sets (`pairs`, `parities`, `totals`).
  `by_graph` gives them from a causal graph.
- `repairs` looks for coarser forms that are clear, and `evaluation` scores models on nested sets of features.
- `report` holds the result, and `page` lays it out.

`published` has SeqSel and GrpSel, and `phases` their weaker passes. `gap` and `outcomes` judge a model.
"""
