# A plain Prometheus rule file. The chart's PrometheusRule is made from it.
#
# Every exporter replica reports the whole cluster, so series are merged with
# max before they are summed.
groups:
  - name: volume-ledger
    rules:
      # A replay has to wait for the first call, and a clone or restore can be slow.
      - alert: VolumeIntentOrphaned
        expr: |-
          max by (driver, reason) (
            volume_ledger_orphan_overdue_seconds{reason!~"DeleteFailed|Resolving"} > 15 * 60
            or volume_ledger_orphan_overdue_seconds{reason="Resolving"} > 60 * 60
          )
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The cleanup of an orphaned volume is overdue.
          description: >-
            An orphan of {{ $labels.driver }} ({{ $labels.reason }}) is {{ $value | humanizeDuration }} overdue.
            Run: kubectl volumeledger status --driver {{ $labels.driver }}
          runbook_url: https://github.com/volume-ledger/volume-ledger/blob/main/docs/runbooks.md#volumeintentorphaned

      - alert: VolumeIntentHeld
        expr: |-
          sum by (driver, reason) (
            max by (driver, class, reason) (volume_ledger_intents{held="true", reason!="Untracked"})
          ) > 0
        for: 15m
        labels:
          severity: info
        annotations:
          summary: Orphaned volumes wait for an operator.
          description: >-
            Orphans of {{ $labels.driver }} held as {{ $labels.reason }}: {{ $value }}.
            Run: kubectl volumeledger status --driver {{ $labels.driver }}
          runbook_url: https://github.com/volume-ledger/volume-ledger/blob/main/docs/runbooks.md#volumeintentheld

      - alert: VolumeIntentPending
        expr: max by (driver) (volume_ledger_intent_oldest_age_seconds{phase="Pending"}) > 30 * 60
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: A claim has waited too long for its volume.
          description: >-
            A request to {{ $labels.driver }} has been Pending for {{ $value | humanizeDuration }}.
            Run: kubectl volumeledger status --driver {{ $labels.driver }}
          runbook_url: https://github.com/volume-ledger/volume-ledger/blob/main/docs/runbooks.md#volumeintentpending

      - alert: VolumeDeletionFailing
        expr: |-
          max by (driver) (
            volume_ledger_orphan_overdue_seconds{reason="DeleteFailed"}
            or volume_ledger_released_oldest_age_seconds
          ) > 15 * 60
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: A volume that should be deleted is still there.
          description: >-
            A volume of {{ $labels.driver }} has been due for deletion for {{ $value | humanizeDuration }}.
            Run: kubectl volumeledger status --driver {{ $labels.driver }}
          runbook_url: https://github.com/volume-ledger/volume-ledger/blob/main/docs/runbooks.md#volumedeletionfailing

      # Only the sidecar knows of missing volumes, so that half needs it to be scraped.
      - alert: VolumeAuditFindings
        expr: |-
          label_replace(
            sum by (driver) (max by (driver, class) (volume_ledger_intents{reason="Untracked"})) > 0,
            "finding", "untracked", "", ""
          ) or label_replace(
            max by (driver) (volume_ledger_audit_missing_volumes) > 0,
            "finding", "missing", "", ""
          )
        for: 15m
        labels:
          severity: info
        annotations:
          summary: The backend and the cluster disagree about which volumes exist.
          description: >-
            Volumes of {{ $labels.driver }} that the audit found {{ $labels.finding }}: {{ $value }}.
            Run: kubectl volumeledger status --driver {{ $labels.driver }}
          runbook_url: https://github.com/volume-ledger/volume-ledger/blob/main/docs/runbooks.md#volumeauditfindings

      - alert: VolumeProvisionedOutsideLedger
        expr: max by (driver) (volume_ledger_outside_volumes) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A covered driver provisions without the ledger, so its leaks go unseen.
          description: >-
            New PersistentVolumes of {{ $labels.driver }} with no intent: {{ $value }}.
            Run: kubectl volumeledger doctor
          runbook_url: https://github.com/volume-ledger/volume-ledger/blob/main/docs/runbooks.md#volumeprovisionedoutsideledger

      - alert: VolumeLedgerMetricsAbsent
        expr: absent(volume_ledger_exporter_synced == 1)
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The ledger's metrics are missing, so its other alerts cannot fire.
          description: No ledger-exporter is both scraped and able to read the cluster.
          runbook_url: https://github.com/volume-ledger/volume-ledger/blob/main/docs/runbooks.md#volumeledgermetricsabsent
