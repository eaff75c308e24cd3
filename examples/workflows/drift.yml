# Judges today's data every morning. The suite `arrivals` reads the newest rows and has
# mlci.drift(reference) among its checks.
name: drift

on:
  schedule:
    - cron: "17 6 * * *"
  workflow_dispatch:

permissions:
  contents: write

jobs:
  drift:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: python -m pip install -r requirements.txt
      - run: python -m mlci run --push --suite arrivals
      - if: ${{ !cancelled() }}
        run: python -m mlci alerts
