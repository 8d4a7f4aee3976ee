//! What is swept, and how fast that has to be.

use serde::{Deserialize, Serialize};

/// How many regions client-go hands to one worker.
const GO_REGIONS_PER_TASK: u32 = 128;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum, Deserialize, Serialize,
)]
#[serde(rename_all = "kebab-case")]
pub enum Workload {
    /// 100,000 regions without a lock
    Clean,
    /// 20,000 crashed transactions over 1,000 regions
    Crashed,
    /// The same over 25,000 regions
    CrashedWide,
    /// 100,000 pessimistic locks
    Pessimistic,
    /// One transaction of 1,000,000 locks
    Huge,
    /// 1,000,000 regions without a lock, for locktide alone
    Million,
}

/// The arguments of the mock's `plant`.
pub struct Debris {
    pub shape: &'static str,
    pub transactions: u64,
    pub locks_each: u64,
}

/// A promise about locktide at its tuned concurrency, or about the mock.
#[derive(Clone, Copy)]
pub enum Target {
    TimesAsFastAsBestPeer(f64),
    ShareOfBestPeersCpu(f64),
    TimesTheFloor(f64),
    TimesTheClean(f64),
    OneScanPerRegion,
    OneCheckPerTransaction,
    PeakMib(f64),
    /// A faster machine would save the floor little, so the stores' latency sets the pace.
    MockIsNoBottleneck,
}

impl Workload {
    pub fn title(self) -> &'static str {
        match self {
            Self::Clean => "100,000 clean regions",
            Self::Crashed => "20,000 crashed transactions, 1,000 regions",
            Self::CrashedWide => "20,000 crashed transactions, 25,000 regions",
            Self::Pessimistic => "100,000 pessimistic locks, 1,000 regions",
            Self::Huge => "One transaction of 1,000,000 locks, 200 regions",
            Self::Million => "1,000,000 clean regions",
        }
    }

    pub fn regions(self) -> u32 {
        match self {
            Self::Clean => 100_000,
            Self::Crashed | Self::Pessimistic => 1_000,
            Self::CrashedWide => 25_000,
            Self::Huge => 200,
            Self::Million => 1_000_000,
        }
    }

    pub fn debris(self) -> Option<Debris> {
        let (shape, transactions, locks_each) = match self {
            Self::Clean | Self::Million => return None,
            Self::Crashed | Self::CrashedWide => ("mixed", 20_000, 5),
            Self::Pessimistic => ("pessimistic", 2_000, 50),
            Self::Huge => ("committed", 1, 1_000_000),
        };
        Some(Debris { shape, transactions, locks_each })
    }

    pub fn transactions(self) -> u64 {
        self.debris().map_or(0, |debris| debris.transactions)
    }

    pub fn targets(self) -> &'static [Target] {
        use Target::*;
        match self {
            Self::Clean => &[
                TimesAsFastAsBestPeer(3.0),
                ShareOfBestPeersCpu(0.25),
                TimesTheFloor(1.5),
                OneScanPerRegion,
                PeakMib(100.0),
                MockIsNoBottleneck,
            ],
            Self::Crashed => &[
                TimesAsFastAsBestPeer(10.0),
                TimesTheFloor(2.0),
                OneCheckPerTransaction,
                MockIsNoBottleneck,
            ],
            Self::CrashedWide => {
                &[TimesAsFastAsBestPeer(2.0), TimesTheFloor(2.0), MockIsNoBottleneck]
            }
            Self::Pessimistic => {
                &[TimesAsFastAsBestPeer(10.0), TimesTheFloor(2.0), MockIsNoBottleneck]
            }
            Self::Huge => &[TimesAsFastAsBestPeer(3.0), TimesTheFloor(2.0), MockIsNoBottleneck],
            Self::Million => &[PeakMib(100.0), TimesTheClean(12.0)],
        }
    }

    pub fn has_peers(self) -> bool {
        self != Self::Million
    }

    /// Whether a target compares its time with that of `Clean`.
    pub fn has_baseline(self) -> bool {
        self.targets().iter().any(|target| matches!(target, Target::TimesTheClean(_)))
    }

    /// The most workers that client-go can keep busy. A higher concurrency changes nothing.
    pub fn go_workers(self) -> u32 {
        self.regions().div_ceil(GO_REGIONS_PER_TASK)
    }
}
