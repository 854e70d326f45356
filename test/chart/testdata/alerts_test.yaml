# TestAlertsTellClustersApart runs these cases again with several clusters and replicas.
# It takes the first case as its healthy cluster, so that one must last as long as the others.
rule_files:
  - ../../../charts/volume-ledger/files/alerts.yaml
evaluation_interval: 1m
tests:
  - name: a busy cluster, whose orphans are cleaned up on time, alerts nobody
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
      - series: volume_ledger_waiting_claim_oldest_age_seconds{driver="ebs"}
        values: 20x120
      - series: volume_ledger_last_provisioned_timestamp_seconds{driver="ebs"}
        values: 0+60x120
      - series: volume_ledger_pause_age_seconds{driver="ebs"}
        values: 0x120
      - series: volume_ledger_recently_released_volumes{driver="ebs"}
        values: 50x120
      - series: volume_ledger_unused_volumes{driver="ebs", reason="DeletionDelayed"}
        values: 50x120
      - series: volume_ledger_recent_deletions{driver="ebs", window="1h"}
        values: 50x120
      - series: volume_ledger_recent_deletions{driver="ebs", window="7d"}
        values: 8400x120
    alert_rule_test:
      - {eval_time: 2h, alertname: VolumeProvisioningStalled, exp_alerts: []}
      - {eval_time: 2h, alertname: VolumeClaimsWaiting, exp_alerts: []}
      - {eval_time: 2h, alertname: VolumeDeletionsPaused, exp_alerts: []}
      - {eval_time: 2h, alertname: VolumeMassDeletionScheduled, exp_alerts: []}
      - {eval_time: 2h, alertname: VolumeMassDeletionDone, exp_alerts: []}
      - {eval_time: 2h, alertname: VolumeIntentOrphaned, exp_alerts: []}
      - {eval_time: 2h, alertname: VolumeIntentHeld, exp_alerts: []}
      - {eval_time: 2h, alertname: VolumeIntentPending, exp_alerts: []}
      - {eval_time: 2h, alertname: VolumeDeletionFailing, exp_alerts: []}
      - {eval_time: 2h, alertname: VolumeAuditFindings, exp_alerts: []}
      - {eval_time: 2h, alertname: VolumeProvisionedOutsideLedger, exp_alerts: []}
      - {eval_time: 2h, alertname: VolumeLedgerMetricsAbsent, exp_alerts: []}

  - name: the sidecar is dead for 35 minutes, and its return raises no second alert
    interval: 1m
    input_series:
      - series: volume_ledger_waiting_claim_oldest_age_seconds{driver="ebs"}
        values: 0+60x35 0x10
      - series: volume_ledger_last_provisioned_timestamp_seconds{driver="ebs"}
        values: 0x35 2160x10
    alert_rule_test:
      - {eval_time: 7m, alertname: VolumeProvisioningStalled, exp_alerts: []}
      - eval_time: 8m
        alertname: VolumeProvisioningStalled
        exp_alerts:
          - exp_labels: {severity: critical, driver: ebs}
            exp_annotations:
              summary: Claims are waiting, and their driver has stopped provisioning.
              description: "A claim has waited 8m 0s for ebs, which has stopped creating volumes. Run: kubectl volumeledger status --driver ebs"
              runbook_url: https://github.com/volume-ledger/volume-ledger/blob/main/docs/runbooks.md#volumeprovisioningstalled
      - {eval_time: 8m, alertname: VolumeClaimsWaiting, exp_alerts: []}
      - eval_time: 35m
        alertname: VolumeProvisioningStalled
        exp_alerts:
          - exp_labels: {severity: critical, driver: ebs}
            exp_annotations:
              summary: Claims are waiting, and their driver has stopped provisioning.
              description: "A claim has waited 35m 0s for ebs, which has stopped creating volumes. Run: kubectl volumeledger status --driver ebs"
              runbook_url: https://github.com/volume-ledger/volume-ledger/blob/main/docs/runbooks.md#volumeprovisioningstalled
      - {eval_time: 35m, alertname: VolumeClaimsWaiting, exp_alerts: []}
      - {eval_time: 36m, alertname: VolumeProvisioningStalled, exp_alerts: []}
      - {eval_time: 38m, alertname: VolumeClaimsWaiting, exp_alerts: []}
      - {eval_time: 40m, alertname: VolumeClaimsWaiting, exp_alerts: []}

  - name: a claim is deleted after four minutes on an idle driver
    interval: 1m
    input_series:
      - series: volume_ledger_waiting_claim_oldest_age_seconds{driver="ebs"}
        values: 0x20 60+60x3 0x10
      - series: volume_ledger_last_provisioned_timestamp_seconds{driver="ebs"}
        values: 0x35
    alert_rule_test:
      - {eval_time: 27m, alertname: VolumeProvisioningStalled, exp_alerts: []}
      - {eval_time: 27m, alertname: VolumeClaimsWaiting, exp_alerts: []}
      - {eval_time: 28m, alertname: VolumeProvisioningStalled, exp_alerts: []}
      - {eval_time: 28m, alertname: VolumeClaimsWaiting, exp_alerts: []}

  - name: a claim from yesterday gets its first pod, and then its volume
    interval: 1m
    input_series:
      - series: volume_ledger_waiting_claim_oldest_age_seconds{driver="ebs"}
        values: 0x19 86400 0x10
      - series: volume_ledger_last_provisioned_timestamp_seconds{driver="ebs"}
        values: 0x20 1230x10
    alert_rule_test:
      - {eval_time: 20m, alertname: VolumeProvisioningStalled, exp_alerts: []}
      - {eval_time: 24m, alertname: VolumeProvisioningStalled, exp_alerts: []}
      - {eval_time: 24m, alertname: VolumeClaimsWaiting, exp_alerts: []}
      - {eval_time: 25m, alertname: VolumeClaimsWaiting, exp_alerts: []}

  - name: one class is broken while the driver makes a volume every six minutes
    interval: 1m
    input_series:
      - series: volume_ledger_waiting_claim_oldest_age_seconds{driver="ebs"}
        values: 0+60x20
      - series: volume_ledger_last_provisioned_timestamp_seconds{driver="ebs"}
        values: 0x5 360x5 720x5 1080x2
    alert_rule_test:
      - {eval_time: 7m, alertname: VolumeClaimsWaiting, exp_alerts: []}
      - eval_time: 8m
        alertname: VolumeClaimsWaiting
        exp_alerts:
          - exp_labels: {severity: warning, driver: ebs}
            exp_annotations:
              summary: Some claims are not getting a volume, although their driver is provisioning others.
              description: "A claim has waited 8m 0s for ebs. Run: kubectl volumeledger status --driver ebs"
              runbook_url: https://github.com/volume-ledger/volume-ledger/blob/main/docs/runbooks.md#volumeclaimswaiting
      - eval_time: 17m
        alertname: VolumeClaimsWaiting
        exp_alerts:
          - exp_labels: {severity: warning, driver: ebs}
            exp_annotations:
              summary: Some claims are not getting a volume, although their driver is provisioning others.
              description: "A claim has waited 17m 0s for ebs. Run: kubectl volumeledger status --driver ebs"
              runbook_url: https://github.com/volume-ledger/volume-ledger/blob/main/docs/runbooks.md#volumeclaimswaiting
      - {eval_time: 17m, alertname: VolumeProvisioningStalled, exp_alerts: []}

  - name: the volumes that the driver makes meanwhile are soon deleted
    interval: 1m
    input_series:
      - series: volume_ledger_waiting_claim_oldest_age_seconds{driver="ebs"}
        values: 0+60x20
      - series: volume_ledger_last_provisioned_timestamp_seconds{driver="ebs"}
        values: 0x5 360 0x4 720 0x7
    alert_rule_test:
      - eval_time: 17m
        alertname: VolumeClaimsWaiting
        exp_alerts:
          - exp_labels: {severity: warning, driver: ebs}
            exp_annotations:
              summary: Some claims are not getting a volume, although their driver is provisioning others.
              description: "A claim has waited 17m 0s for ebs. Run: kubectl volumeledger status --driver ebs"
              runbook_url: https://github.com/volume-ledger/volume-ledger/blob/main/docs/runbooks.md#volumeclaimswaiting
      - {eval_time: 17m, alertname: VolumeProvisioningStalled, exp_alerts: []}

  - name: a pause is left on
    interval: 1m
    input_series:
      - series: volume_ledger_pause_age_seconds{driver="ebs"}
        values: 14100+60x15 0
    alert_rule_test:
      - {eval_time: 10m, alertname: VolumeDeletionsPaused, exp_alerts: []}
      - eval_time: 11m
        alertname: VolumeDeletionsPaused
        exp_alerts:
          - exp_labels: {severity: warning, driver: ebs}
            exp_annotations:
              summary: Deletions are still paused, so unused volumes are accumulating.
              description: "Deletions of ebs have been paused for 4h 6m 0s. Run: kubectl volumeledger status --driver ebs"
              runbook_url: https://github.com/volume-ledger/volume-ledger/blob/main/docs/runbooks.md#volumedeletionspaused
      - {eval_time: 16m, alertname: VolumeDeletionsPaused, exp_alerts: []}

  - name: a prune releases 36 volumes of a quiet cluster, which wait
    interval: 1m
    input_series:
      - series: volume_ledger_recently_released_volumes{driver="ebs"}
        values: 0x4 36x59 0
      - series: volume_ledger_unused_volumes{driver="ebs", reason="DeletionDelayed"}
        values: _x5 36x60
      - series: volume_ledger_unused_volumes{driver="ebs", reason="Released"}
        values: 200x65
      - series: volume_ledger_recent_deletions{driver="ebs", window="1h"}
        values: 0x65
      - series: volume_ledger_recent_deletions{driver="ebs", window="7d"}
        values: 30x65
    alert_rule_test:
      - {eval_time: 5m, alertname: VolumeMassDeletionScheduled, exp_alerts: []}
      - eval_time: 6m
        alertname: VolumeMassDeletionScheduled
        exp_alerts:
          - exp_labels: {severity: warning, driver: ebs}
            exp_annotations:
              summary: Unusually many volumes are about to be deleted, and can still be saved.
              description: "Volumes of ebs that were released in the last hour and wait for deletion: 36. Run: kubectl volumeledger status --driver ebs"
              runbook_url: https://github.com/volume-ledger/volume-ledger/blob/main/docs/runbooks.md#volumemassdeletionscheduled
      - {eval_time: 6m, alertname: VolumeMassDeletionDone, exp_alerts: []}
      - {eval_time: 65m, alertname: VolumeMassDeletionScheduled, exp_alerts: []}

  - name: a prune deletes 36 volumes of a quiet cluster
    interval: 1m
    input_series:
      - series: volume_ledger_recently_released_volumes{driver="ebs"}
        values: 0x65
      - series: volume_ledger_recent_deletions{driver="ebs", window="1h"}
        values: 0x4 36x59 0
      - series: volume_ledger_recent_deletions{driver="ebs", window="7d"}
        values: 30x4 66x60
    alert_rule_test:
      - {eval_time: 5m, alertname: VolumeMassDeletionDone, exp_alerts: []}
      - eval_time: 6m
        alertname: VolumeMassDeletionDone
        exp_alerts:
          - exp_labels: {severity: warning, driver: ebs}
            exp_annotations:
              summary: Unusually many volumes were deleted.
              description: "Volumes of ebs that were deleted in the last hour: 36. Run: kubectl volumeledger history --driver ebs --since 1h"
              runbook_url: https://github.com/volume-ledger/volume-ledger/blob/main/docs/runbooks.md#volumemassdeletiondone
      - {eval_time: 6m, alertname: VolumeMassDeletionScheduled, exp_alerts: []}
      - {eval_time: 65m, alertname: VolumeMassDeletionDone, exp_alerts: []}

  - name: a prune reaches the limit on VolumeDeletions by itself
    interval: 1m
    input_series:
      - series: volume_ledger_recent_deletions{driver="ebs", window="1h"}
        values: 0x69 10000x10
      - series: volume_ledger_recent_deletions{driver="ebs", window="7d"}
        values: 30x69 10000x10
    alert_rule_test:
      - eval_time: 75m
        alertname: VolumeMassDeletionDone
        exp_alerts:
          - exp_labels: {severity: warning, driver: ebs}
            exp_annotations:
              summary: Unusually many volumes were deleted.
              description: "Volumes of ebs that were deleted in the last hour: 10000. Run: kubectl volumeledger history --driver ebs --since 1h"
              runbook_url: https://github.com/volume-ledger/volume-ledger/blob/main/docs/runbooks.md#volumemassdeletiondone

  - name: a tiny cluster loses all of its few volumes
    interval: 1m
    input_series:
      - series: volume_ledger_recently_released_volumes{driver="ebs"}
        values: 8x10
      - series: volume_ledger_unused_volumes{driver="ebs", reason="DeletionDelayed"}
        values: 8x10
      - series: volume_ledger_recent_deletions{driver="ebs", window="1h"}
        values: 8x10
      - series: volume_ledger_recent_deletions{driver="ebs", window="7d"}
        values: 8x10
    alert_rule_test:
      - {eval_time: 10m, alertname: VolumeMassDeletionScheduled, exp_alerts: []}
      - {eval_time: 10m, alertname: VolumeMassDeletionDone, exp_alerts: []}

  - name: a job deletes 50 volumes on every working day
    interval: 1m
    input_series:
      - series: volume_ledger_recently_released_volumes{driver="ebs"}
        values: 50x10
      - series: volume_ledger_unused_volumes{driver="ebs", reason="DeletionDelayed"}
        values: 50x10
      - series: volume_ledger_recent_deletions{driver="ebs", window="1h"}
        values: 50x10
      - series: volume_ledger_recent_deletions{driver="ebs", window="7d"}
        values: 250x10
    alert_rule_test:
      - {eval_time: 10m, alertname: VolumeMassDeletionScheduled, exp_alerts: []}
      - {eval_time: 10m, alertname: VolumeMassDeletionDone, exp_alerts: []}

  - name: steady churn under a delay so long that nothing has been deleted yet
    interval: 1m
    input_series:
      - series: volume_ledger_recently_released_volumes{driver="ebs"}
        values: 100x10
      - series: volume_ledger_unused_volumes{driver="ebs", reason="DeletionDelayed"}
        values: 4800x10
      - series: volume_ledger_recent_deletions{driver="ebs", window="7d"}
        values: 0x10
    alert_rule_test:
      - {eval_time: 10m, alertname: VolumeMassDeletionScheduled, exp_alerts: []}

  - name: churn so heavy that the records cover two hours
    interval: 1m
    input_series:
      - series: volume_ledger_recently_released_volumes{driver="ebs"}
        values: 5000x70
      - series: volume_ledger_unused_volumes{driver="ebs", reason="DeletionDelayed"}
        values: 5000x70
      - series: volume_ledger_recent_deletions{driver="ebs", window="1h"}
        values: 5000x70
      - series: volume_ledger_recent_deletions{driver="ebs", window="7d"}
        values: 10000x70
    alert_rule_test:
      - {eval_time: 70m, alertname: VolumeMassDeletionScheduled, exp_alerts: []}
      - {eval_time: 70m, alertname: VolumeMassDeletionDone, exp_alerts: []}

  - name: an orphan that no sidecar cleans up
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

  - name: an orphan that is Resolving gets more time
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
              summary: Unused volumes are held until an operator decides what to do with them.
              description: "Volumes of ebs held as RetainPolicy: 300. Run: kubectl volumeledger status --driver ebs"
              runbook_url: https://github.com/volume-ledger/volume-ledger/blob/main/docs/runbooks.md#volumeintentheld
          - exp_labels: {severity: info, driver: ebs, reason: Unresolved}
            exp_annotations:
              summary: Unused volumes are held until an operator decides what to do with them.
              description: "Volumes of ebs held as Unresolved: 1. Run: kubectl volumeledger status --driver ebs"
              runbook_url: https://github.com/volume-ledger/volume-ledger/blob/main/docs/runbooks.md#volumeintentheld

  - name: orphans and Released volumes that are held for one reason add up
    interval: 1m
    input_series:
      - series: volume_ledger_intents{driver="ebs", class="nfs", phase="Orphaned", reason="SharedData", held="true"}
        values: 2x20
      - series: volume_ledger_intents{driver="ebs", class="nfs", phase="Bound", reason="SharedData", held="true"}
        values: 3x20
      - series: volume_ledger_intents{driver="ebs", class="nfs", phase="Bound", reason="Released", held="false"}
        values: 9x20
    alert_rule_test:
      - eval_time: 15m
        alertname: VolumeIntentHeld
        exp_alerts:
          - exp_labels: {severity: info, driver: ebs, reason: SharedData}
            exp_annotations:
              summary: Unused volumes are held until an operator decides what to do with them.
              description: "Volumes of ebs held as SharedData: 5. Run: kubectl volumeledger status --driver ebs"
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
              summary: A driver is provisioning without Volume Ledger, so leaked volumes are not detected.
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
              summary: Volume Ledger's metrics are missing, so its other alerts cannot fire.
              description: "Prometheus is not scraping ledger-exporter, or the exporter cannot read the cluster."
              runbook_url: https://github.com/volume-ledger/volume-ledger/blob/main/docs/runbooks.md#volumeledgermetricsabsent

  - name: one synced exporter is enough, and none fires the alert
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
              summary: Volume Ledger's metrics are missing, so its other alerts cannot fire.
              description: "Prometheus is not scraping ledger-exporter, or the exporter cannot read the cluster."
              runbook_url: https://github.com/volume-ledger/volume-ledger/blob/main/docs/runbooks.md#volumeledgermetricsabsent

  - name: no exporter was ever scraped
    interval: 1m
    alert_rule_test:
      - eval_time: 15m
        alertname: VolumeLedgerMetricsAbsent
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Volume Ledger's metrics are missing, so its other alerts cannot fire.
              description: "Prometheus is not scraping ledger-exporter, or the exporter cannot read the cluster."
              runbook_url: https://github.com/volume-ledger/volume-ledger/blob/main/docs/runbooks.md#volumeledgermetricsabsent

  - name: a cluster that vanishes is forgotten after a day, and one whose exporter is not synced is not
    interval: 1m
    input_series:
      - series: volume_ledger_exporter_synced{cluster="east"}
        values: 1x4 stale
      - series: volume_ledger_exporter_synced{cluster="west"}
        values: 0x1500
      - series: volume_ledger_exporter_synced{cluster="north"}
        values: 1x1500
    alert_rule_test:
      - eval_time: 23h
        alertname: VolumeLedgerMetricsAbsent
        exp_alerts:
          - exp_labels: {severity: warning, cluster: east}
            exp_annotations:
              summary: Volume Ledger's metrics are missing, so its other alerts cannot fire.
              description: "Prometheus is not scraping ledger-exporter, or the exporter cannot read the cluster."
              runbook_url: https://github.com/volume-ledger/volume-ledger/blob/main/docs/runbooks.md#volumeledgermetricsabsent
          - exp_labels: {severity: warning, cluster: west}
            exp_annotations:
              summary: Volume Ledger's metrics are missing, so its other alerts cannot fire.
              description: "Prometheus is not scraping ledger-exporter, or the exporter cannot read the cluster."
              runbook_url: https://github.com/volume-ledger/volume-ledger/blob/main/docs/runbooks.md#volumeledgermetricsabsent
      - eval_time: 25h
        alertname: VolumeLedgerMetricsAbsent
        exp_alerts:
          - exp_labels: {severity: warning, cluster: west}
            exp_annotations:
              summary: Volume Ledger's metrics are missing, so its other alerts cannot fire.
              description: "Prometheus is not scraping ledger-exporter, or the exporter cannot read the cluster."
              runbook_url: https://github.com/volume-ledger/volume-ledger/blob/main/docs/runbooks.md#volumeledgermetricsabsent

  - name: the only cluster vanishes, which is one alert and not two
    interval: 1m
    input_series:
      - series: volume_ledger_exporter_synced{cluster="east"}
        values: 1x4 stale
    alert_rule_test:
      - eval_time: 30m
        alertname: VolumeLedgerMetricsAbsent
        exp_alerts:
          - exp_labels: {severity: warning, cluster: east}
            exp_annotations:
              summary: Volume Ledger's metrics are missing, so its other alerts cannot fire.
              description: "Prometheus is not scraping ledger-exporter, or the exporter cannot read the cluster."
              runbook_url: https://github.com/volume-ledger/volume-ledger/blob/main/docs/runbooks.md#volumeledgermetricsabsent
