name: model

on:
  pull_request:
    types: [opened, synchronize, reopened, edited] # edited: a new base needs a new verdict
  merge_group:
  push:
    branches: [main]

permissions:
  contents: write
  pull-requests: write

jobs:
  flights:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - uses: ./
        with:
          extras: example
