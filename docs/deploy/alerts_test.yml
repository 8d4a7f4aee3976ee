# Run with `promtool test rules alerts_test.yml`. Each check lists every alert that fires, so an
# alert that cries wolf fails it too.

rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: an idle cluster, where only the safe point moves, raises nothing
    interval: 1m
    input_series:
      - series: locktide_build_info{job="kv"}
        values: 1x200
      - series: locktide_gc_retention_seconds{job="kv"}
        values: 86400x200
      - series: locktide_gc_interval_seconds{job="kv"}
        values: 600x200
      - series: locktide_gc_safe_point_age_seconds{job="kv"}
        values: 87100x200
      - series: locktide_gc_rounds_total{job="kv", outcome="advanced"}
        values: 0+0.1x200
      - series: locktide_gc_rounds_total{job="kv", outcome="failed"}
        values: 0x200
      - series: locktide_cluster_readable{job="kv"}
        values: 1x200
      - series: locktide_gc_rival_detections_total{job="kv"}
        values: 0x200
      - series: locktide_backup_lag_seconds{job="kv", task="pitr"}
        values: 160x200
      - series: locktide_backup_protection_seconds{job="kv", task="pitr"}
        values: 86390x200
      - series: locktide_backup_state{job="kv", task="pitr", state="running"}
        values: 1x200
    promql_expr_test:
      - expr: &firing sum by (alertname, task) (ALERTS{alertstate="firing"})
        eval_time: 3h
        exp_samples: []

  - name: a safe point that stands still is blocked after an hour and a round
    interval: 1m
    input_series:
      - series: locktide_build_info{job="kv"}
        values: 1x200
      - series: locktide_gc_retention_seconds{job="kv"}
        values: 86400x200
      - series: locktide_gc_interval_seconds{job="kv"}
        values: 600x200
      - series: locktide_gc_safe_point_age_seconds{job="kv"}
        values: 86400+60x200
    promql_expr_test:
      - expr: *firing
        eval_time: 80m
        exp_samples: []
      - expr: *firing
        eval_time: 90m
        exp_samples:
          - { labels: '{alertname="LocktideGcBlocked"}', value: 1 }

  - name: the first round on a new cluster gets time to finish
    interval: 1m
    input_series:
      - series: locktide_build_info{job="kv"}
        values: 1x200
      - series: locktide_gc_retention_seconds{job="kv"}
        values: 86400x200
      - series: locktide_gc_interval_seconds{job="kv"}
        values: 600x200
      - series: locktide_gc_safe_point_age_seconds{job="kv"}
        values: 1800000000x10 86500x100
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples: []
      - expr: *firing
        eval_time: 20m
        exp_samples: []

  - name: an old safe point is no fault where GC is off
    interval: 1m
    input_series:
      - series: locktide_build_info{job="kv"}
        values: 1x200
      - series: locktide_gc_safe_point_age_seconds{job="kv"}
        values: 1800000000x200
    promql_expr_test:
      - expr: *firing
        eval_time: 3h
        exp_samples: []

  - name: one failed round is tolerated
    interval: 1m
    input_series:
      - series: locktide_build_info{job="kv"}
        values: 1x200
      - series: locktide_gc_rounds_total{job="kv", outcome="failed"}
        values: 0x35 1x100
      - series: locktide_gc_rounds_total{job="kv", outcome="advanced"}
        values: 3x200
    promql_expr_test:
      - expr: *firing
        eval_time: 40m
        exp_samples: []

  - name: rounds that keep failing are not, until one succeeds
    interval: 1m
    input_series:
      - series: locktide_build_info{job="kv"}
        values: 1x200
      - series: locktide_gc_rounds_total{job="kv", outcome="failed"}
        values: 0+0.1x200
      - series: locktide_gc_rounds_total{job="kv", outcome="advanced"}
        values: 3x45 4x100
    promql_expr_test:
      - expr: *firing
        eval_time: 40m
        exp_samples:
          - { labels: '{alertname="LocktideGcRoundsFailing"}', value: 1 }
      - expr: *firing
        eval_time: 50m
        exp_samples: []

  - name: another GC runner is reported
    interval: 1m
    input_series:
      - series: locktide_build_info{job="kv"}
        values: 1x200
      - series: locktide_gc_rival_detections_total{job="kv"}
        values: 0x10 1x190
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples: []
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="LocktideGcRival"}', value: 1 }
      - expr: *firing
        eval_time: 3h
        exp_samples: []

  - name: a checkpoint that stands still warns, then pages
    interval: 1m
    input_series:
      - series: locktide_build_info{job="kv"}
        values: 1x200
      - series: locktide_backup_lag_seconds{job="kv", task="pitr"}
        values: 0+60x200
      - series: locktide_backup_state{job="kv", task="pitr", state="running"}
        values: 1x200
    promql_expr_test:
      - expr: *firing
        eval_time: 9m
        exp_samples: []
      - expr: *firing
        eval_time: 13m
        exp_samples:
          - { labels: '{alertname="LocktideBackupLagging", task="pitr"}', value: 1 }
      - expr: *firing
        eval_time: 33m
        exp_samples:
          - { labels: '{alertname="LocktideBackupLagging", task="pitr"}', value: 1 }
          - { labels: '{alertname="LocktideBackupStalled", task="pitr"}', value: 1 }

  - name: a pause is tolerated for two hours
    interval: 1m
    input_series:
      - series: locktide_build_info{job="kv"}
        values: 1x200
      - series: locktide_backup_lag_seconds{job="kv", task="pitr"}
        values: 0+3600x200
      - series: locktide_backup_state{job="kv", task="pitr", state="paused"}
        values: 1x200
    promql_expr_test:
      - expr: *firing
        eval_time: 2m
        exp_samples: []
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - { labels: '{alertname="LocktideBackupPaused", task="pitr"}', value: 1 }
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - { labels: '{alertname="LocktideBackupPaused", task="pitr"}', value: 1 }
          - { labels: '{alertname="LocktideBackupPausedTooLong", task="pitr"}', value: 1 }

  - name: a region that stays pinned is named with its transaction
    interval: 1m
    input_series:
      - series: locktide_build_info{job="kv"}
        values: 1x60
      - series: locktide_pinned_region_lag_seconds{job="kv", region="9", cause="live_transaction", txn="77"}
        values: 60+60x60
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples: []
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="LocktideRegionPinned"}', value: 1 }

  - name: a hold that nobody renews pages six hours before it lapses
    interval: 1m
    input_series:
      - series: locktide_build_info{job="kv"}
        values: 1x200
      - series: locktide_backup_protection_seconds{job="kv", task="pitr"}
        values: 25200-60x200
    promql_expr_test:
      - expr: *firing
        eval_time: 1h
        exp_samples: []
      - expr: *firing
        eval_time: 70m
        exp_samples:
          - { labels: '{alertname="LocktideBackupLosingProtection", task="pitr"}', value: 1 }

  - name: a backup that GC has passed pages at once
    interval: 1m
    input_series:
      - series: locktide_build_info{job="kv"}
        values: 1x200
      - series: locktide_backup_lag_seconds{job="kv", task="pitr"}
        values: 60x200
      - series: locktide_backup_state{job="kv", task="pitr", state="broken"}
        values: 1x200
    promql_expr_test:
      - expr: *firing
        eval_time: 2m
        exp_samples:
          - { labels: '{alertname="LocktideBackupBroken", task="pitr"}', value: 1 }

  - name: a store that reclaim keeps leaving is named, and then so is its garbage
    interval: 4m
    input_series:
      - series: locktide_build_info{job="kv"}
        values: 1x420
      - series: locktide_reclaim_store_left{job="kv", store="1", reason="short_of_disk"}
        values: 1x40
      - series: locktide_store_versions{job="kv", store="1"}
        values: 1000x420
      - series: locktide_collectable_versions{job="kv", store="1"}
        values: 600x420
      - series: locktide_collectable_bytes{job="kv", store="1"}
        values: 2000000000x420
    promql_expr_test:
      - expr: *firing
        eval_time: 1h
        exp_samples: []
      - expr: *firing
        eval_time: 2h10m
        exp_samples:
          - { labels: '{alertname="LocktideReclaimLeavesStore"}', value: 1 }
      - expr: *firing
        eval_time: 25h
        exp_samples: []
      - expr: *firing
        eval_time: 27h
        exp_samples:
          - { labels: '{alertname="LocktideGarbageStays"}', value: 1 }

  - name: a short outage of PD is tolerated
    interval: 1m
    input_series:
      - series: locktide_build_info{job="kv"}
        values: 1x200
      - series: locktide_cluster_readable{job="kv"}
        values: 1 0 0 0 1 0x20
    promql_expr_test:
      - expr: *firing
        eval_time: 3m
        exp_samples: []
      - expr: *firing
        eval_time: 12m
        exp_samples:
          - { labels: '{alertname="LocktideCannotReadCluster"}', value: 1 }

  - name: silence is an alert
    interval: 1m
    input_series:
      - series: locktide_build_info{job="kv"}
        values: 1 1 stale
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples: []
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - { labels: '{alertname="LocktideAbsent"}', value: 1 }
