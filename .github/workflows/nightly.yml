name: Nightly claims

# No trigger here can be caused by a pull request. docs/running-claims.md says how to keep other workflows off the runners.
on:
  schedule:
    - cron: "17 1 * * *"
  workflow_dispatch:
    inputs:
      scale:
        description: Scale to run the claims at
        type: choice
        options: [small, laptop, toy]
        default: small
      minutes:
        description: Time budget in minutes, at most 600
        type: number
        default: 420

permissions:
  contents: read

concurrency:
  group: nightly-claims

jobs:
  claims:
    if: github.ref == 'refs/heads/main'
    runs-on: [self-hosted, linux, gpu]
    timeout-minutes: 720
    env:
      SCALE: ${{ inputs.scale || 'small' }}
      MINUTES: ${{ inputs.minutes || 420 }}
      CACHE_GB: ${{ vars.CLAIMSUITE_CACHE_GB || 100 }}
      # Outside the workspace, which is cleaned each night. Left empty, it is ~/.cache/claimsuite.
      CLAIMSUITE_CACHE: ${{ vars.CLAIMSUITE_CACHE }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false

      - name: Measure the card
        # A fault that it finds should not cost the night.
        continue-on-error: true
        run: |
          ./run tests --version
          .venv/bin/python benchmarks/measure_card.py --out build/nightly/card.json

      - name: Judge the claims at laptop
        if: ${{ !cancelled() && !inputs.scale }}
        run: >-
          exec ./run claims --claim-scale laptop --claim-time-budget 45 --claim-strict
          --claim-cache-gb "$CACHE_GB" --claim-no-completions
          --ignore claims/effects --ignore claims/debates --claim-report build/nightly/laptop

      - name: Judge the claims
        if: ${{ !cancelled() }}
        # exec, so that the signal of a cancelled job reaches pytest and the runs checkpoint.
        run: >-
          exec ./run claims --claim-scale "$SCALE" --claim-time-budget "$MINUTES" --claim-strict --claim-drift
          --claim-cache-gb "$CACHE_GB" --claim-no-completions
          --ignore claims/effects --ignore claims/debates
          --claim-report build/nightly --junitxml build/nightly/junit.xml

      - name: Write the job summary
        if: ${{ !cancelled() }}
        # GitHub refuses a summary over 1 MiB.
        run: head -c 1000000 build/nightly/report.md >> "$GITHUB_STEP_SUMMARY"

      - name: Publish the report and the JUnit file
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: claims-report
          path: build/nightly
          if-no-files-found: error
          # GitHub's free plan stores 500 MB in all.
          retention-days: 7

      - name: Check and thin the cache
        if: ${{ !cancelled() }}
        run: |
          .venv/bin/claimsuite cache prune --weights --older-than 30
          .venv/bin/claimsuite cache verify

  tests:
    # The slow tests, which ./run tests leaves out. They need no GPU.
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
          cache: pip
      - name: Install the sandbox, without which the tests of code skip
        run: |
          sudo apt-get update -qq && sudo apt-get install -y -qq bubblewrap
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: ./run tests -m nightly

  page:
    # On GitHub's own runner, so that ours never holds a token that can write.
    needs: claims
    if: ${{ !cancelled() && needs.claims.result != 'skipped' && vars.PUBLISH_REPORT == 'true' }}
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - uses: actions/download-artifact@v7
        with:
          name: claims-report
          path: report
      - name: Take the pages, without the completions
        run: |
          mkdir site
          cp report/report.html site/index.html
          if [ -f report/laptop/report.html ]; then cp report/laptop/report.html site/laptop.html; fi
      - uses: actions/upload-pages-artifact@v4
        with:
          path: site
      - id: deploy
        uses: actions/deploy-pages@v4
