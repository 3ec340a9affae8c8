version: "2"
run:
  build-tags: [integration]
  allow-parallel-runners: true
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, gocritic, misspell, nilerr, nolintlint, revive, unconvert, unparam, usestdlibvars]
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      rules:
        everywhere:
          deny:
            - {pkg: charm.land/lipgloss/v2/compat, desc: it queries the terminal at start-up and blocks}
        agent:
          files: ["**/probes/agent/**", "!$test"]
          list-mode: strict
          allow: [$gostd, github.com/felixge/fgprof]
          deny:
            - {pkg: net/http/pprof, desc: it registers on the default mux}
            - {pkg: expvar, desc: it registers on the default mux}
        foundations:
          files: ["**/internal/{event,goversion,units,sanitize,stats,outfile}/**", "!$test"]
          list-mode: strict
          allow: [$gostd, golang.org/x/text]
        # Each layer lists the packages of ours that it may import. A path covers those below it, unless it ends in $.
        profiles:
          files: ["**/profiles/**", "!$test"]
          list-mode: lax
          deny: &other-layers [{pkg: github.com/workbench/workbench, desc: "imports go one way; see docs/architecture.md"}]
          allow:
            - &units github.com/workbench/workbench/internal/units
            - &sanitize github.com/workbench/workbench/internal/sanitize
            - &stats github.com/workbench/workbench/internal/stats
            - &goversion github.com/workbench/workbench/internal/goversion
            - &agent github.com/workbench/workbench/probes/agent$
            - &profiles github.com/workbench/workbench/profiles
        pprof-data:
          files: ["**/profiles/*.go", "!$test"]
          deny:
            - {pkg: github.com/workbench/workbench/profiles/metrics, desc: subpackages import profiles}
            - {pkg: golang.org/x/exp/trace, desc: only profiles/exectrace reads execution traces}
        inputs:
          files: ["**/probes/**", "**/internal/files/**", "**/internal/source/**", "!$test"]
          list-mode: lax
          deny: *other-layers
          allow: [*units, *sanitize, *stats, *agent, *profiles,
            &event github.com/workbench/workbench/internal/event,
            *goversion,
            github.com/workbench/workbench/probes/process,
            &probes github.com/workbench/workbench/probes$]
        analysis:
          files: ["**/internal/{history,compare,resources,diagnosis,checklist,incident,config,tuning}/**", "!$test"]
          list-mode: lax
          deny: *other-layers
          allow: [*units, *sanitize, *stats, *agent, *profiles, *event, *goversion,
            &history github.com/workbench/workbench/internal/history,
            &resources github.com/workbench/workbench/internal/resources,
            &endpoints github.com/workbench/workbench/internal/endpoints,
            &diagnosis github.com/workbench/workbench/internal/diagnosis,
            &checklist github.com/workbench/workbench/internal/checklist,
            &compare github.com/workbench/workbench/internal/compare,
            &incident github.com/workbench/workbench/internal/incident,
            &tuning github.com/workbench/workbench/internal/tuning$,
            &outfile github.com/workbench/workbench/internal/outfile,
            &experiment github.com/workbench/workbench/internal/tuning/experiment]
        outputs:
          files: ["**/internal/{recording,report,top,waitchain,watch}/**", "!$test"]
          list-mode: lax
          deny: *other-layers
          allow: [*units, *sanitize, *stats, *agent, *profiles, *event, *history, *resources, *endpoints, *diagnosis, *checklist, *incident, *tuning, *compare,
            &waitchain github.com/workbench/workbench/internal/waitchain,
            github.com/workbench/workbench/internal/report,
            github.com/workbench/workbench/internal/files,
            *outfile,
            github.com/workbench/workbench/internal/recording]
        control:
          files: ["**/internal/monitor/**", "**/internal/operator/**", "!$test"]
          list-mode: lax
          deny: *other-layers
          allow: [*units, *sanitize, *stats, *profiles, *event, *history, *resources, *endpoints, *diagnosis, *checklist, *incident, *tuning, *experiment,
            &rollout github.com/workbench/workbench/internal/tuning/rollout,
            github.com/workbench/workbench/probes]
        screens:
          files: ["**/views/**", "!$test"]
          list-mode: lax
          deny: *other-layers
          allow: [*units, *sanitize, *stats, *agent, *profiles, *event, *history, *resources, *endpoints, *diagnosis, *checklist, *incident, *tuning, *experiment, *rollout, *waitchain,
            github.com/workbench/workbench/internal/tuning/configfile,
            github.com/workbench/workbench/internal/source,
            github.com/workbench/workbench/views]
        wiring:
          files: ["**/internal/{app,cli}/**", "**/cmd/workbench/**", "!$test"]
          deny:
            - {pkg: github.com/workbench/workbench/test/testenv, desc: it is for tests}
        test-tooling:
          files: ["**/internal/demo/**", "**/test/{testenv,bench,accuracy}/**", "!$test"]
          list-mode: lax
          deny: *other-layers
          allow: [*units, *stats, *agent,
            github.com/workbench/workbench/internal/demo,
            github.com/workbench/workbench/test/testenv]
        no-io:
          files: ["**/internal/{history,compare,resources,diagnosis,checklist,incident}/**", "**/views/**", "!$test"]
          deny:
            - {pkg: net/http, desc: only probes talk to a target}
            - {pkg: os, desc: "analysis and rendering do no I/O"}
        no-terminal:
          files: ["!**/views/**", "!**/internal/{app,report}/**", "!**/test/testenv/terminal/**"]
          deny:
            - {pkg: charm.land, desc: only the screens and the text report draw}
  exclusions:
    presets: [std-error-handling]
    rules:
      - {source: 'harness\.DrainResponse\(', linters: [bodyclose]} # DrainResponse closes the body
      # Test services allocate memory that only the GC reads.
      - {path: 'test/services/(tunable/heap|background/stacks|retainers/main)\.go', linters: [unused]}
formatters:
  enable: [gofmt]
