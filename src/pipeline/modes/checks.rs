//! What can keep a tool's work from starting: `preconditions`, `up_to_date`, `sources` and `skip_if`.

use crate::domain::{Object, Run, StepList};
use crate::error::{Error, Result};
use crate::pipeline::executor::Calls;
use crate::pipeline::freshness;
use crate::pipeline::gate::Permit;
use crate::pipeline::task::Call;
use crate::text;

/// The bookmark that says the checks were passed, so that a resumed run is not skipped halfway.
const PASSED: &str = "skip_if";

pub fn reason_to_skip(permit: &Permit, calls: &mut dyn Calls) -> Result<Option<String>> {
    let (tool, flow) = (permit.tool(), &permit.tool().flow);
    let has_files = !flow.sources.is_empty() || !flow.generates.is_empty();
    let condition = tool
        .skip_if
        .as_ref()
        .filter(|_| permit.typed_message().is_none());
    if !(has_files || flow.has_shell_tests() || condition.is_some())
        || permit.record().bookmark(PASSED)? == Some(true)
    {
        return Ok(None);
    }
    for (index, precondition) in flow.preconditions.iter().enumerate() {
        if test(
            permit,
            StepList::Preconditions,
            index,
            &precondition.script,
            calls,
        )?
        .exit_code
            != Some(0)
        {
            let unmet = || {
                format!(
                    "a precondition is not met: {}",
                    text::shorten(&precondition.script, 200)
                )
            };
            return Err(Error::failed(
                precondition.message.clone().unwrap_or_else(unmet),
            ));
        }
    }
    if let Some(condition) = condition
        && condition
            .is_true(permit.variables())
            .map_err(|error| error.within("skip_if"))?
    {
        return Ok(Some(format!(
            "its `skip_if` was true: {}",
            condition.source()
        )));
    }
    let mut is_up_to_date = !permit.origin().force && (has_files || !flow.up_to_date.is_empty());
    for (index, script) in flow.up_to_date.iter().enumerate() {
        is_up_to_date = is_up_to_date
            && test(permit, StepList::UpToDate, index, script, calls)?.exit_code == Some(0);
    }
    if has_files {
        is_up_to_date = freshness::is_fresh(permit, is_up_to_date)?;
    }
    permit.record().set_bookmark(PASSED, &true);
    Ok(is_up_to_date.then(|| Run::UP_TO_DATE.into()))
}

/// Any exit code is an answer. Not being able to run is the tool's failure.
fn test(
    permit: &Permit,
    list: StepList,
    index: usize,
    script: &str,
    calls: &mut dyn Calls,
) -> Result<Run> {
    let (id, inline) = permit.tool().shell_test(list, index, script);
    let tool = permit.tool().inline_tool(&id, &inline).into();
    let call = Call::inline(
        list.key(&id, None),
        &tool,
        permit.input().clone(),
        Object::new(),
        permit.variables(),
    );
    let returned = calls.call(call)?;
    if returned.run.exit_code.is_none() {
        returned.check_success()?;
    }
    Ok(returned.run)
}
