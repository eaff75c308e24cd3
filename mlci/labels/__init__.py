"""From what assertions find to labels: corrections, proposals, and rows for people to label."""
