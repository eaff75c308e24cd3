"""The statistical gate: conditions in the ease.ml/ci language, planned and decided."""
