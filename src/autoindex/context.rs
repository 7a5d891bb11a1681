//! The handles that the phases of a run share. Each phase receives the state that it changes as a separate parameter.

use super::indices::Indices;
use super::journal::Journal;
use super::options::AutoindexOptions;

#[derive(Clone, Copy)]
pub struct RunContext<'a> {
    pub options: &'a AutoindexOptions,
    pub journal: &'a Journal,
    pub indices: &'a Indices,
}
