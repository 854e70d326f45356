# A plain Prometheus rule file. The chart's PrometheusRule is made from it.
#
# Every exporter replica reports the whole cluster, so series are merged with
# max before they are summed. Every rule keeps the label `cluster`, for a Prometheus
# that monitors several; grouping by a label that no series has changes nothing.
groups:
  - name: volume-ledger
    rules:
      # max_over_time is needed because the timestamp decreases when the newest PersistentVolume is deleted.
      - alert: VolumeProvisioningStalled
        expr: |-
          max by (cluster, driver) (volume_ledger_waiting_claim_oldest_age_seconds) >= 4 * 60
          and
          time() - max by (cluster, driver) (max_over_time(volume_ledger_last_provisioned_timestamp_seconds[10m])) >= 4 * 60
        for: 4m
        labels:
          severity: critical
        annotations:
          summary: Claims are waiting, and their driver has stopped provisioning.
          description: >-
            A claim has waited {{ $value | humanizeDuration }} for {{ $labels.driver }}, which has stopped creating volumes.
            Run: kubectl volumeledger status --driver {{ $labels.driver }}
          runbook_url: https://github.com/volume-ledger/volume-ledger/blob/main/docs/runbooks.md#volumeprovisioningstalled

      # 8 minutes is the threshold of VolumeProvisioningStalled plus its `for`, so the two never
      # fire together. With a lower limit, neither would for a driver that makes a volume every 6 minutes.
      - alert: VolumeClaimsWaiting
        expr: |-
          max by (cluster, driver) (volume_ledger_waiting_claim_oldest_age_seconds) >= 4 * 60
          and
          time() - max by (cluster, driver) (max_over_time(volume_ledger_last_provisioned_timestamp_seconds[10m])) < 8 * 60
        for: 4m
        labels:
          severity: warning
        annotations:
          summary: Some claims are not getting a volume, although their driver is provisioning others.
          description: >-
            A claim has waited {{ $value | humanizeDuration }} for {{ $labels.driver }}.
            Run: kubectl volumeledger status --driver {{ $labels.driver }}
          runbook_url: https://github.com/volume-ledger/volume-ledger/blob/main/docs/runbooks.md#volumeclaimswaiting

      # Resolving gets an hour: the repeated CreateVolume waits for the first call, and a clone or restore can be slow.
      - alert: VolumeIntentOrphaned
        expr: |-
          max by (cluster, driver, reason) (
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
          sum by (cluster, driver, reason) (
            max by (cluster, driver, class, phase, reason) (volume_ledger_intents{held="true", reason!="Untracked"})
          ) > 0
        for: 15m
        labels:
          severity: info
        annotations:
          summary: Unused volumes are held until an operator decides what to do with them.
          description: >-
            Volumes of {{ $labels.driver }} held as {{ $labels.reason }}: {{ $value }}.
            Run: kubectl volumeledger status --driver {{ $labels.driver }}
          runbook_url: https://github.com/volume-ledger/volume-ledger/blob/main/docs/runbooks.md#volumeintentheld

      - alert: VolumeIntentPending
        expr: max by (cluster, driver) (volume_ledger_intent_oldest_age_seconds{phase="Pending"}) > 30 * 60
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
          max by (cluster, driver) (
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

      - alert: VolumeDeletionsPaused
        expr: max by (cluster, driver) (volume_ledger_pause_age_seconds) > 4 * 60 * 60
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Deletions are still paused, so unused volumes are accumulating.
          description: >-
            Deletions of {{ $labels.driver }} have been paused for {{ $value | humanizeDuration }}.
            Run: kubectl volumeledger status --driver {{ $labels.driver }}
          runbook_url: https://github.com/volume-ledger/volume-ledger/blob/main/docs/runbooks.md#volumedeletionspaused

      # Volumes that are waiting for deletion count towards the week's total, because they have
      # no VolumeDeletion yet. The last line is explained at VolumeMassDeletionDone.
      - alert: VolumeMassDeletionScheduled
        expr: |-
          (max by (cluster, driver) (volume_ledger_recently_released_volumes) >= 20)
          > sum by (cluster, driver) (
            max by (cluster, driver) (volume_ledger_recent_deletions{window="7d"})
            or max by (cluster, driver, reason) (volume_ledger_unused_volumes{reason=~"DeletionDelayed|DeletionPaused"})
          ) / 4
          unless on (cluster, driver) max_over_time(volume_ledger_recent_deletions{window="7d"}[1h] offset 1h) >= 9000
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: Unusually many volumes are about to be deleted, and can still be saved.
          description: >-
            Volumes of {{ $labels.driver }} that were released in the last hour and wait for deletion: {{ $value }}.
            Run: kubectl volumeledger status --driver {{ $labels.driver }}
          runbook_url: https://github.com/volume-ledger/volume-ledger/blob/main/docs/runbooks.md#volumemassdeletionscheduled

      # The threshold is a share of the week's total, not a multiple of the hourly average, so that a nightly job does not fire it.
      # At most 10,000 records are kept for a driver. If it was near that limit before this
      # hour, they may cover far less than a week, and any hour would look unusual.
      - alert: VolumeMassDeletionDone
        expr: |-
          (max by (cluster, driver) (volume_ledger_recent_deletions{window="1h"}) >= 20)
          > max by (cluster, driver) (volume_ledger_recent_deletions{window="7d"}) / 4
          unless on (cluster, driver) max_over_time(volume_ledger_recent_deletions{window="7d"}[1h] offset 1h) >= 9000
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: Unusually many volumes were deleted.
          description: >-
            Volumes of {{ $labels.driver }} that were deleted in the last hour: {{ $value }}.
            Run: kubectl volumeledger history --driver {{ $labels.driver }} --since 1h
          runbook_url: https://github.com/volume-ledger/volume-ledger/blob/main/docs/runbooks.md#volumemassdeletiondone

      # Only the sidecar reports missing volumes, so that finding needs the sidecar to be scraped.
      - alert: VolumeAuditFindings
        expr: |-
          label_replace(
            sum by (cluster, driver) (max by (cluster, driver, class) (volume_ledger_intents{reason="Untracked"})) > 0,
            "finding", "untracked", "", ""
          ) or label_replace(
            max by (cluster, driver) (volume_ledger_audit_missing_volumes) > 0,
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
        expr: max by (cluster, driver) (volume_ledger_outside_volumes) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A driver is provisioning without Volume Ledger, so leaked volumes are not detected.
          description: >-
            New PersistentVolumes of {{ $labels.driver }} with no intent: {{ $value }}.
            Run: kubectl volumeledger doctor
          runbook_url: https://github.com/volume-ledger/volume-ledger/blob/main/docs/runbooks.md#volumeprovisionedoutsideledger

      # absent() cannot name a cluster, so the rule expects every cluster that reported in the last day.
      - alert: VolumeLedgerMetricsAbsent
        expr: |-
          (
            group by (cluster) (max_over_time(volume_ledger_exporter_synced[1d]))
            unless on (cluster) volume_ledger_exporter_synced == 1
          ) or absent_over_time(volume_ledger_exporter_synced[1d])
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Volume Ledger's metrics are missing, so its other alerts cannot fire.
          description: Prometheus is not scraping ledger-exporter, or the exporter cannot read the cluster.
          runbook_url: https://github.com/volume-ledger/volume-ledger/blob/main/docs/runbooks.md#volumeledgermetricsabsent
