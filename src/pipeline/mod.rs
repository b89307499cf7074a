//! The one way to run a tool. Every route builds a `Request`; only `gate` can let it reach an executor.

mod calls;
mod drive;
mod excerpt;
mod frontend;
mod gate;
mod log_reader;
mod mask;
mod modes;
mod preview;
mod record;
mod recover;
mod request;
mod resume;
mod tree;

pub use frontend::{Delivery, Frontend, Question, Unattended};
pub use log_reader::LogReader;
pub use mask::Mask;
pub use record::refuse;
pub use recover::{apply_retention, cancel, recover, recover_trees};
pub use request::{Grants, InputLoss, Origin, Request};
pub use resume::{approve, deny, retry_request};

use crate::domain::{Object, Run, input};
use crate::error::{Code, Result};
use crate::stop::Stop;
use crate::workspace::{Catalog, Session};
use drive::{Frame, Task};
use tree::Tree;

/// A request whose tools are loaded and whose input is valid. Nothing has been recorded yet.
pub struct Prepared<'a> {
    session: &'a Session,
    request: Request,
    catalog: Catalog,
    input: Object,
}

/// For a caller who is there to be told: an unknown tool or a bad input is an error and leaves no run.
pub fn prepare(session: &Session, request: Request) -> Result<Prepared<'_>> {
    let catalog = Catalog::load(session, &request.tool, request.origin.when_broken)?;
    prepare_with(session, catalog, request)
}

/// Like `prepare`, for a caller that has loaded the tool already.
pub fn prepare_with(session: &Session, catalog: Catalog, mut request: Request) -> Result<Prepared<'_>> {
    if request.is_typed {
        input::convert_typed(&catalog.root, &mut request.input);
    }
    match input::resolve(&catalog.root, std::mem::take(&mut request.input), request.origin.today) {
        Ok(input) => Ok(Prepared { session, request, catalog, input }),
        Err(error) => Err(Mask::of(session)?.error(error)),
    }
}

/// For a caller who is not there, such as a trigger: whatever stops the run is recorded as a failed run.
/// It fails only when nothing can be recorded.
pub fn run_recorded(
    session: &Session,
    request: Request,
    stop: &Stop,
    frontend: &dyn Frontend,
) -> Result<Run> {
    match prepare(session, request.clone()) {
        Ok(prepared) => prepared.run(stop, frontend),
        Err(error) if error.code == Code::Storage => Err(error),
        Err(error) => record::refuse(session, &request, error, frontend),
    }
}

impl Prepared<'_> {
    pub fn input(&self) -> &Object {
        &self.input
    }

    /// The resolved input and what would run, with secrets masked.
    pub fn preview(&self) -> Result<Object> {
        let mask = Mask::of(self.session)?;
        Ok(preview::describe(&self.session.workspace, &self.catalog, &mask, &self.catalog.root, &self.input))
    }

    /// Runs to a final status, or until the tree parks. The record holds the whole output, and no `children`.
    /// It fails only when the record cannot be written.
    pub fn run(self, stop: &Stop, frontend: &dyn Frontend) -> Result<Run> {
        let mut tree = Tree::new(self.session, self.catalog, self.request.origin.clone(), frontend)?;
        let tool = tree.catalog.root.clone();
        let run = record::new_root(&self.request, &tool.display_name, tree.mask.object(&self.input));
        tree.origin.input_loss = (run.scope != self.input).then_some(InputLoss::Masked);
        self.session.store.add_root(&run, &tree.origin)?;
        frontend.changed(&run);
        drive::drive(&tree, Frame::root(run, Task { tool, input: self.input }), stop)
    }
}
