//! One suite for every agent, each the real program or protocol behind the real server. Only the model is scripted.
//!
//! A case asks what the driver declares that it can do, and holds it to that or to the declared fallback.

mod acp;
pub mod bench;
mod claude_and_codex;
mod failures;
mod limits;
mod mcp;
mod permissions;
mod proof;
pub mod rigs;
mod together;
mod turns;

/// Makes a test of each `async fn name<R: Rig>()` for each agent.
macro_rules! for_every_agent {
    ($($case:ident),* $(,)?) => {$(
        mod $case {
            $crate::conformance::for_every_agent!(@ $case: anthropic claude codex gemini openai opencode responses);
        }
    )*};
    (@ $case:ident: $($rig:ident)*) => {$(
        #[tokio::test(flavor = "multi_thread")]
        async fn $rig() {
            super::$case::<$crate::conformance::rigs::$rig::Agent>().await;
        }
    )*};
}
pub(crate) use for_every_agent;
