//! The cases of the parts distance, busy and growth.

use clap::ValueEnum;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Case {
    /// distance: 100 apps, with Helm's `down` beside ours
    Wide,
    /// distance: `down` of one ConfigMap
    ConfigMap,
    /// distance: a chain of 10 apps
    Chain,
    /// busy: `down` of a CRD and a chain of its resources, beside 60 CRDs
    BusyDown,
    /// busy: a chain of renames, beside 60 CRDs
    BusyRenames,
    /// busy: the same `down` beside 150 CRDs and 5,000 objects
    CrowdedDown,
    /// growth: a chain of 30 and of 300 renames
    Renames,
    /// growth: one component of 30 and of 300 apps
    Apps,
    /// growth: the operator restores a chain of 60 and of 600
    Restore,
    /// growth: the operator brings up such a chain of hand-written Components
    Handwritten,
    /// growth: 50 CRDs of 400 kB
    Crds,
    /// growth: the operator's memory with as many components as `--components` says
    Components,
}

impl Case {
    pub const DISTANCE: &[Self] = &[Self::Wide, Self::ConfigMap, Self::Chain];
    pub const BUSY: &[Self] = &[Self::BusyDown, Self::BusyRenames, Self::CrowdedDown];
    pub const GROWTH: &[Self] = &[
        Self::Renames,
        Self::Apps,
        Self::Restore,
        Self::Handwritten,
        Self::Crds,
        Self::Components,
    ];
}
