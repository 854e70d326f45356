rule_files:
  - ../../../charts/volume-ledger/files/alerts.yaml
evaluation_interval: 1m
tests:
  - name: a steady stream of orphans that are cleaned up on time alerts nobody
    interval: 1m
    input_series:
      - series: volume_ledger_exporter_synced
        values: 1x120
      - series: volume_ledger_intents{driver="ebs", class="fast", phase="Orphaned", reason="GracePeriod", held="false"}
        values: 40x120
      - series: volume_ledger_intent_oldest_age_seconds{driver="ebs", class="fast", phase="Orphaned", reason="GracePeriod", held="false"}
        values: 86400x120
      - series: volume_ledger_orphan_overdue_seconds{driver="ebs", reason="GracePeriod"}
        values: 0x120
      - series: volume_ledger_orphan_overdue_seconds{driver="ebs", reason="ClaimGone"}
        values: 30x120
      - series: volume_ledger_orphan_overdue_seconds{driver="ebs", reason="DeleteFailed"}
        values: 60x120
      - series: volume_ledger_released_oldest_age_seconds{driver="ebs"}
        values: 360x120
      - series: volume_ledger_outside_volumes{driver="ebs"}
        values: 0x120
      - series: volume_ledger_unadopted_volumes{driver="ebs"}
        values: 5000x120
      - series: volume_ledger_audit_missing_volumes{driver="ebs"}
        values: 0x120
    alert_rule_test:
      - {eval_time: 2h, alertname: VolumeIntentOrphaned, exp_alerts: []}
      - {eval_time: 2h, alertname: VolumeIntentHeld, exp_alerts: []}
      - {eval_time: 2h, alertname: VolumeIntentPending, exp_alerts: []}
      - {eval_time: 2h, alertname: VolumeDeletionFailing, exp_alerts: []}
      - {eval_time: 2h, alertname: VolumeAuditFindings, exp_alerts: []}
      - {eval_time: 2h, alertname: VolumeProvisionedOutsideLedger, exp_alerts: []}
      - {eval_time: 2h, alertname: VolumeLedgerMetricsAbsent, exp_alerts: []}

  - name: an orphan that no sidecar attends
    interval: 1m
    input_series:
      - series: volume_ledger_orphan_overdue_seconds{driver="ebs", reason="ClaimGone"}
        values: 0+60x30 stale
    alert_rule_test:
      - {eval_time: 20m, alertname: VolumeIntentOrphaned, exp_alerts: []}
      - eval_time: 21m
        alertname: VolumeIntentOrphaned
        exp_alerts:
          - exp_labels: {severity: warning, driver: ebs, reason: ClaimGone}
            exp_annotations:
              summary: The cleanup of an orphaned volume is overdue.
              description: "An orphan of ebs (ClaimGone) is 21m 0s overdue. Run: kubectl volumeledger status --driver ebs"
              runbook_url: https://github.com/volume-ledger/volume-ledger/blob/main/docs/runbooks.md#volumeintentorphaned
      - {eval_time: 32m, alertname: VolumeIntentOrphaned, exp_alerts: []}

  - name: a replay gets longer
    interval: 1m
    input_series:
      - series: volume_ledger_orphan_overdue_seconds{driver="ebs", reason="Resolving"}
        values: 0+60x70
    alert_rule_test:
      - {eval_time: 65m, alertname: VolumeIntentOrphaned, exp_alerts: []}
      - eval_time: 66m
        alertname: VolumeIntentOrphaned
        exp_alerts:
          - exp_labels: {severity: warning, driver: ebs, reason: Resolving}
            exp_annotations:
              summary: The cleanup of an orphaned volume is overdue.
              description: "An orphan of ebs (Resolving) is 1h 6m 0s overdue. Run: kubectl volumeledger status --driver ebs"
              runbook_url: https://github.com/volume-ledger/volume-ledger/blob/main/docs/runbooks.md#volumeintentorphaned

  - name: 300 held orphans, seen by two exporters, make one alert for each reason
    interval: 1m
    input_series:
      - series: volume_ledger_intents{driver="ebs", class="fast", phase="Orphaned", reason="RetainPolicy", held="true", pod="a"}
        values: 100x20
      - series: volume_ledger_intents{driver="ebs", class="slow", phase="Orphaned", reason="RetainPolicy", held="true", pod="a"}
        values: 200x20
      - series: volume_ledger_intents{driver="ebs", class="fast", phase="Orphaned", reason="RetainPolicy", held="true", pod="b"}
        values: 100x20
      - series: volume_ledger_intents{driver="ebs", class="slow", phase="Orphaned", reason="RetainPolicy", held="true", pod="b"}
        values: 200x20
      - series: volume_ledger_intents{driver="ebs", class="fast", phase="Orphaned", reason="Unresolved", held="true", pod="a"}
        values: 1x20
      - series: volume_ledger_intents{driver="ebs", class="", phase="Orphaned", reason="Untracked", held="true", pod="a"}
        values: 7x20
    alert_rule_test:
      - {eval_time: 14m, alertname: VolumeIntentHeld, exp_alerts: []}
      - eval_time: 15m
        alertname: VolumeIntentHeld
        exp_alerts:
          - exp_labels: {severity: info, driver: ebs, reason: RetainPolicy}
            exp_annotations:
              summary: Orphaned volumes wait for an operator.
              description: "Orphans of ebs held as RetainPolicy: 300. Run: kubectl volumeledger status --driver ebs"
              runbook_url: https://github.com/volume-ledger/volume-ledger/blob/main/docs/runbooks.md#volumeintentheld
          - exp_labels: {severity: info, driver: ebs, reason: Unresolved}
            exp_annotations:
              summary: Orphaned volumes wait for an operator.
              description: "Orphans of ebs held as Unresolved: 1. Run: kubectl volumeledger status --driver ebs"
              runbook_url: https://github.com/volume-ledger/volume-ledger/blob/main/docs/runbooks.md#volumeintentheld

  - name: a request stays Pending while its reason changes
    interval: 1m
    input_series:
      - series: volume_ledger_intent_oldest_age_seconds{driver="ebs", class="fast", phase="Pending", reason="Creating", held="false"}
        values: 0+60x32 stale
      - series: volume_ledger_intent_oldest_age_seconds{driver="ebs", class="fast", phase="Pending", reason="CreateFailed", held="false"}
        values: _x33 1980+60x10
    alert_rule_test:
      - {eval_time: 35m, alertname: VolumeIntentPending, exp_alerts: []}
      - eval_time: 36m
        alertname: VolumeIntentPending
        exp_alerts:
          - exp_labels: {severity: warning, driver: ebs}
            exp_annotations:
              summary: A claim has waited too long for its volume.
              description: "A request to ebs has been Pending for 36m 0s. Run: kubectl volumeledger status --driver ebs"
              runbook_url: https://github.com/volume-ledger/volume-ledger/blob/main/docs/runbooks.md#volumeintentpending

  - name: an orphan's deletion fails, which is one alert and not two
    interval: 1m
    input_series:
      - series: volume_ledger_orphan_overdue_seconds{driver="ebs", reason="DeleteFailed"}
        values: 0+60x30
      - series: volume_ledger_released_oldest_age_seconds{driver="ebs"}
        values: 0x30
    alert_rule_test:
      - {eval_time: 20m, alertname: VolumeDeletionFailing, exp_alerts: []}
      - eval_time: 21m
        alertname: VolumeDeletionFailing
        exp_alerts:
          - exp_labels: {severity: warning, driver: ebs}
            exp_annotations:
              summary: A volume that should be deleted is still there.
              description: "A volume of ebs has been due for deletion for 21m 0s. Run: kubectl volumeledger status --driver ebs"
              runbook_url: https://github.com/volume-ledger/volume-ledger/blob/main/docs/runbooks.md#volumedeletionfailing
      - {eval_time: 30m, alertname: VolumeIntentOrphaned, exp_alerts: []}

  - name: a PersistentVolume stays Released
    interval: 1m
    input_series:
      - series: volume_ledger_released_oldest_age_seconds{driver="ebs"}
        values: 0+60x30 0
    alert_rule_test:
      - {eval_time: 20m, alertname: VolumeDeletionFailing, exp_alerts: []}
      - eval_time: 21m
        alertname: VolumeDeletionFailing
        exp_alerts:
          - exp_labels: {severity: warning, driver: ebs}
            exp_annotations:
              summary: A volume that should be deleted is still there.
              description: "A volume of ebs has been due for deletion for 21m 0s. Run: kubectl volumeledger status --driver ebs"
              runbook_url: https://github.com/volume-ledger/volume-ledger/blob/main/docs/runbooks.md#volumedeletionfailing
      - {eval_time: 31m, alertname: VolumeDeletionFailing, exp_alerts: []}

  - name: the audit finds both kinds
    interval: 1m
    input_series:
      - series: volume_ledger_intents{driver="ebs", class="", phase="Orphaned", reason="Untracked", held="true", pod="a"}
        values: 7x20
      - series: volume_ledger_intents{driver="ebs", class="", phase="Orphaned", reason="Untracked", held="true", pod="b"}
        values: 7x20
      - series: volume_ledger_audit_missing_volumes{driver="ebs"}
        values: 2x20
    alert_rule_test:
      - {eval_time: 14m, alertname: VolumeAuditFindings, exp_alerts: []}
      - eval_time: 15m
        alertname: VolumeAuditFindings
        exp_alerts:
          - exp_labels: {severity: info, driver: ebs, finding: untracked}
            exp_annotations:
              summary: The backend and the cluster disagree about which volumes exist.
              description: "Volumes of ebs that the audit found untracked: 7. Run: kubectl volumeledger status --driver ebs"
              runbook_url: https://github.com/volume-ledger/volume-ledger/blob/main/docs/runbooks.md#volumeauditfindings
          - exp_labels: {severity: info, driver: ebs, finding: missing}
            exp_annotations:
              summary: The backend and the cluster disagree about which volumes exist.
              description: "Volumes of ebs that the audit found missing: 2. Run: kubectl volumeledger status --driver ebs"
              runbook_url: https://github.com/volume-ledger/volume-ledger/blob/main/docs/runbooks.md#volumeauditfindings

  - name: the sidecar's image is reverted
    interval: 1m
    input_series:
      - series: volume_ledger_outside_volumes{driver="ebs"}
        values: 0x4 3x20 0
    alert_rule_test:
      - {eval_time: 19m, alertname: VolumeProvisionedOutsideLedger, exp_alerts: []}
      - eval_time: 20m
        alertname: VolumeProvisionedOutsideLedger
        exp_alerts:
          - exp_labels: {severity: warning, driver: ebs}
            exp_annotations:
              summary: A covered driver provisions without the ledger, so its leaks go unseen.
              description: "New PersistentVolumes of ebs with no intent: 3. Run: kubectl volumeledger doctor"
              runbook_url: https://github.com/volume-ledger/volume-ledger/blob/main/docs/runbooks.md#volumeprovisionedoutsideledger
      - {eval_time: 26m, alertname: VolumeProvisionedOutsideLedger, exp_alerts: []}

  - name: the exporter goes away
    interval: 1m
    input_series:
      - series: volume_ledger_exporter_synced
        values: 1x4 stale
    alert_rule_test:
      - {eval_time: 19m, alertname: VolumeLedgerMetricsAbsent, exp_alerts: []}
      - eval_time: 20m
        alertname: VolumeLedgerMetricsAbsent
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The ledger's metrics are missing, so its other alerts cannot fire.
              description: "No ledger-exporter is both scraped and able to read the cluster."
              runbook_url: https://github.com/volume-ledger/volume-ledger/blob/main/docs/runbooks.md#volumeledgermetricsabsent

  - name: one exporter that can see is enough, and none is not
    interval: 1m
    input_series:
      - series: volume_ledger_exporter_synced{pod="a"}
        values: 0x60
      - series: volume_ledger_exporter_synced{pod="b"}
        values: 1x29 0x30
    alert_rule_test:
      - {eval_time: 44m, alertname: VolumeLedgerMetricsAbsent, exp_alerts: []}
      - eval_time: 45m
        alertname: VolumeLedgerMetricsAbsent
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The ledger's metrics are missing, so its other alerts cannot fire.
              description: "No ledger-exporter is both scraped and able to read the cluster."
              runbook_url: https://github.com/volume-ledger/volume-ledger/blob/main/docs/runbooks.md#volumeledgermetricsabsent
