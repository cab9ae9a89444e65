//! `Plan`, `ControlNode` and `UpdateConfig`, as they are stored.

mod control_node;
mod crd;
mod plan;
mod run;
mod status;
mod update_config;

pub use control_node::{
    API_PORT_ANNOTATION, Address, ControlNode, ControlNodeStatus, MODE_ANNOTATION, WITH_KUBELET,
};
pub use crd::{CRDS, K0S_STACK_LABEL, control_nodes, definitions, plans, update_configs};
pub use plan::{
    AirgapUpdate, Command, Discovery, Download, FINALIZER, K0sUpdate, Limits, PLAN_NAME, Plan,
    PlanSpec, Platforms, Selector, Static, Target, Targets, plan_id,
};
pub use run::{RUN_ANNOTATION, Run};
pub use status::{
    AirgapStatus, CommandStatus, K0sUpdateStatus, Phase, PlanStatus, State, TargetState,
    TargetStatus,
};
pub use update_config::{
    AirgapTemplate, CommandTemplate, DEFAULT_SERVER, K0sTemplate, Periodic, PlanTemplate, Strategy,
    StrategyType, UPDATE_FINALIZER, UpdateConfig, UpdateSpec,
};
