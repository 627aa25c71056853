//! Checks the reviewers and criteria that a launch or a review names.

use flightdeck_adapters::host::Environment;
use flightdeck_domain::HostId;
use flightdeck_domain::conversation::Purpose;
use flightdeck_domain::review::Gate;
use flightdeck_kernel::Result;
use serde::Serialize;

use crate::Core;
use crate::conversation::choose_reader;

/// What is empty stays as it is.
#[derive(Default, Serialize)]
pub struct GateInput {
    pub reviewers: Vec<String>,
    pub criteria: Vec<String>,
}

/// The gate that `input` makes of `before`, if it changes anything. A reviewer that could not start is refused.
pub(crate) async fn changed_gate(
    core: &Core,
    input: &GateInput,
    before: Option<&Gate>,
    host: &HostId,
    environment: &Environment,
) -> Result<Option<Gate>> {
    let gate = Gate::changed(before, &input.reviewers, &input.criteria)?;
    for spec in &input.reviewers {
        choose_reader(core, spec.trim(), Purpose::Review, host, environment).await?;
    }
    Ok(gate)
}
