version: "2"

run:
  timeout: 15m
  tests: true

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - forbidigo
    - godox
    - misspell
    - nilerr
    - nolintlint
    - unconvert
    - wastedassign
  settings:
    # Which package may import which. docs/architecture.md has the diagram.
    depguard:
      rules:
        # These import nothing of ours.
        leaves:
          list-mode: lax
          files: ["**/apis/**", "**/pkg/{volumeid,text,topology,clock,paging,fair,version,gcpercent}/**", "!$test"]
          deny:
            - pkg: github.com/volume-ledger/volume-ledger
        # Decisions do no I/O, read no clock, and import only each other.
        decisions-are-pure:
          list-mode: lax
          files: ["**/pkg/{classpolicy,pvspec,scope,standing,lifecycle}/**", "!$test"]
          allow:
            - github.com/volume-ledger/volume-ledger/pkg/classpolicy
            - github.com/volume-ledger/volume-ledger/pkg/pvspec
            - github.com/volume-ledger/volume-ledger/pkg/standing
            - github.com/volume-ledger/volume-ledger/pkg/text
            - github.com/volume-ledger/volume-ledger/pkg/topology
            - github.com/volume-ledger/volume-ledger/pkg/volumeid
          deny:
            - pkg: github.com/volume-ledger/volume-ledger/pkg
            - pkg: google.golang.org/grpc
            - pkg: k8s.io/client-go
            - pkg: k8s.io/klog
            - pkg: sigs.k8s.io/controller-runtime
            - pkg: io
            - pkg: net
            - pkg: os
        # What a class, an intent or a PV says does not depend on a volume's state.
        facts-come-first:
          list-mode: lax
          files: ["**/pkg/{classpolicy,pvspec,scope}/**", "!$test"]
          deny:
            - pkg: github.com/volume-ledger/volume-ledger/pkg/standing
        # What reads and writes the API server knows neither the next step nor the driver.
        reads-do-not-decide:
          list-mode: lax
          files: ["**/pkg/{cluster,ledger,observe,events}/**", "!$test"]
          deny:
            - pkg: github.com/volume-ledger/volume-ledger/pkg/lifecycle
            - pkg: github.com/volume-ledger/volume-ledger/pkg/driver
            - pkg: github.com/volume-ledger/volume-ledger/pkg/request
            - pkg: github.com/volume-ledger/volume-ledger/pkg/deleter
            - pkg: google.golang.org/grpc
        # What talks to the driver knows neither the next step nor the ledger.
        calls-do-not-decide:
          list-mode: lax
          files: ["**/pkg/{driver,request}/**", "!$test"]
          deny:
            - pkg: github.com/volume-ledger/volume-ledger/pkg/lifecycle
            - pkg: github.com/volume-ledger/volume-ledger/pkg/cluster
            - pkg: github.com/volume-ledger/volume-ledger/pkg/ledger
            - pkg: github.com/volume-ledger/volume-ledger/pkg/observe
            - pkg: github.com/volume-ledger/volume-ledger/pkg/deleter
        # Only those two packages use CSI types.
        csi-types:
          list-mode: lax
          files: ["**/pkg/**", "**/cmd/ledger-*/**", "!**/pkg/{driver,request}/**", "!$test"]
          deny:
            - pkg: github.com/container-storage-interface
        # Only the sidecar puts the loops together.
        nothing-calls-a-loop:
          list-mode: lax
          files: ["**/pkg/**", "!**/pkg/{controller,sidecar}/**", "!$test"]
          deny:
            - pkg: github.com/volume-ledger/volume-ledger/pkg/controller
            - pkg: github.com/volume-ledger/volume-ledger/pkg/sidecar
        # No loop imports another.
        loops-are-apart:
          list-mode: lax
          files: ["**/pkg/controller/**", "!$test"]
          deny:
            - pkg: github.com/volume-ledger/volume-ledger/pkg/controller/
            - pkg: github.com/volume-ledger/volume-ledger/pkg/sidecar
        # The report knows neither the sidecar nor an API server.
        inventory:
          list-mode: lax
          files: ["**/pkg/inventory/**", "!$test"]
          allow:
            - github.com/volume-ledger/volume-ledger/pkg/text
            - github.com/volume-ledger/volume-ledger/pkg/volumeid
          deny:
            - pkg: github.com/volume-ledger/volume-ledger/pkg
            - pkg: google.golang.org/grpc
            - pkg: k8s.io/client-go
        # The plugin and the exporter import no part of the sidecar. A test checks that they link no gRPC.
        no-grpc:
          list-mode: lax
          files: ["**/pkg/{plugin,exporter,exportercmd}/**", "!$test"]
          deny:
            - pkg: github.com/volume-ledger/volume-ledger/pkg/cluster
            - pkg: github.com/volume-ledger/volume-ledger/pkg/deleter
            - pkg: github.com/volume-ledger/volume-ledger/pkg/driver
            - pkg: github.com/volume-ledger/volume-ledger/pkg/ledger
            - pkg: github.com/volume-ledger/volume-ledger/pkg/lifecycle
            - pkg: github.com/volume-ledger/volume-ledger/pkg/observe
            - pkg: github.com/volume-ledger/volume-ledger/pkg/request
            - pkg: google.golang.org/grpc
        # The four kinds of command share only the packages below them.
        commands-are-apart:
          list-mode: lax
          files: ["**/pkg/plugin/*/*.go", "!$test"]
          deny:
            - pkg: github.com/volume-ledger/volume-ledger/pkg/plugin/change
            - pkg: github.com/volume-ledger/volume-ledger/pkg/plugin/doctor
            - pkg: github.com/volume-ledger/volume-ledger/pkg/plugin/inspect
            - pkg: github.com/volume-ledger/volume-ledger/pkg/plugin/report
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^driver\.Client\.DeleteVolume$
          msg: only package deleter deletes a volume
        - pattern: ^v1alpha1\.IntentSpec\.(Discarded|InDoubt)$
          msg: ask standing.StageOf
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    generated: strict
    presets:
      - std-error-handling
    rules:
      - linters: [forbidigo]
        path: ^test/|_test\.go$
      - linters: [forbidigo]
        path: ^pkg/deleter/gate\.go$
        text: DeleteVolume
      # Anyone may set these fields. Only StageOf reads them.
      - linters: [forbidigo]
        path: ^pkg/standing/stage\.go$
      - linters: [forbidigo]
        source: \.(Discarded|InDoubt)(, \w+\.\w+)*\s=\s

formatters:
  enable:
    - gofmt
  exclusions:
    generated: strict

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
