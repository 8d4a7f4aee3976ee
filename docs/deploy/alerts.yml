# Prometheus alert rules for locktide. They expect one `job` for each TiKV cluster.
#
# The GC and backup rules rest on what the cluster has stored, which every locktide process reads
# and exports. They hold whichever process leads, and when none does.

groups:
  - name: locktide
    rules:
      - alert: LocktideAbsent
        expr: absent(locktide_build_info)
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: No locktide process is being scraped, so the other locktide alerts are blind.

      - alert: LocktideCannotReadCluster
        expr: locktide_cluster_readable == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} cannot read PD or etcd. Its /readyz says why."

      # The age of the safe point is the measure. Compaction activity is not: an idle cluster has none.
      - alert: LocktideGcBlocked
        expr: >
          max by (job) (locktide_gc_safe_point_age_seconds)
          > max by (job) (locktide_gc_retention_seconds + locktide_gc_interval_seconds) + 3600
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: GC is over an hour behind its retention. Run `locktide status`.

      - alert: LocktideGcRoundsFailing
        expr: >
          sum by (job) (increase(locktide_gc_rounds_total{outcome=~"failed|refused"}[30m])) > 1.5
          unless sum by (job) (increase(locktide_gc_rounds_total{outcome!~"failed|refused"}[30m])) > 0
        labels: { severity: warning }
        annotations:
          summary: Every GC round of the last 30 minutes failed or was refused. Run `locktide status`.

      - alert: LocktideGcRival
        expr: sum by (job) (increase(locktide_gc_rival_detections_total[2h])) > 0
        labels: { severity: warning }
        annotations:
          summary: Another program moves the GC safe point, and may ignore the retention and the holds.

      - alert: LocktideRegionPinned
        expr: max by (job, region, cause, txn) (locktide_pinned_region_lag_seconds) > 10 * 60
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Region {{ $labels.region }} has been pinned for over 10 minutes ({{ $labels.cause }} {{ $labels.txn }}). Run `locktide status`.

      - alert: LocktideReclaimLeavesStore
        expr: max by (job, store, reason) (locktide_reclaim_store_left)
        for: 2h
        labels: { severity: warning }
        annotations:
          summary: Reclaim cannot compact store {{ $labels.store }} ({{ $labels.reason }}). The log says more.

      # Longer than a day, so that a nightly window has had its turn.
      - alert: LocktideGarbageStays
        expr: >
          max by (job, store) (locktide_collectable_versions / locktide_store_versions) > 0.5
          and max by (job, store) (locktide_collectable_bytes) > 2^30
        for: 26h
        labels: { severity: warning }
        annotations:
          summary: Over half of store {{ $labels.store }} is garbage that could go. Run `locktide space`.

      - alert: LocktideBackupLagging
        expr: >
          max by (job, task) (locktide_backup_lag_seconds) > 10 * 60
          and on (job, task) locktide_backup_state{state="running"}
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: Backup task {{ $labels.task }} is over 10 minutes behind. Run `locktide status`.

      - alert: LocktideBackupStalled
        expr: >
          max by (job, task) (locktide_backup_lag_seconds) > 30 * 60
          and on (job, task) locktide_backup_state{state="running"}
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: Backup task {{ $labels.task }} is over 30 minutes behind. Run `locktide status`.

      - alert: LocktideBackupPaused
        expr: >
          max by (job, task) (locktide_backup_lag_seconds) > 2 * 3600
          and on (job, task) locktide_backup_state{state="paused"}
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: Backup task {{ $labels.task }} is paused and over 2 hours behind.

      - alert: LocktideBackupPausedTooLong
        expr: >
          max by (job, task) (locktide_backup_lag_seconds) > 12 * 3600
          and on (job, task) locktide_backup_state{state="paused"}
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: Backup task {{ $labels.task }} is paused, and its protection from GC will lapse.

      # An advancer renews a hold of 24 hours at each tick, so a task that it follows never gets here.
      - alert: LocktideBackupLosingProtection
        expr: max by (job, task) (locktide_backup_protection_seconds) < 6 * 3600
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Backup task {{ $labels.task }} has under 6 hours of protection from GC left. Run `locktide status`.

      - alert: LocktideBackupBroken
        expr: max by (job, task, state) (locktide_backup_state{state=~"failed|broken|invalid"})
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: Backup task {{ $labels.task }} is in state {{ $labels.state }}. Run `locktide status`.
