//! Adapts a list of edges to the pipeline's [`InputSet`]: one input, in which each edge counts as one byte.

use std::sync::Arc;

use anyhow::Result;
use parking_lot::Mutex;

use super::edge::Edge;
use crate::pipeline::{Chunk, EncodeTask, Input, InputSet, ReadAhead};
use crate::warc::RecordLocation;

const EDGES_PER_TASK: usize = 2000;

pub struct EdgeInputs(Mutex<Vec<Edge>>);

impl EdgeInputs {
    pub fn new(edges: Vec<Edge>) -> Self {
        Self(edges.into())
    }
}

impl InputSet for EdgeInputs {
    fn file_count(&self) -> usize {
        1
    }

    fn get_name(&self, _: usize) -> String {
        "the links".to_owned()
    }

    fn get_size(&self, _: usize) -> Option<u64> {
        Some(self.0.lock().len() as u64)
    }

    fn open(&self, _: usize, _: u64, _: &Arc<ReadAhead>) -> Result<Input<'_>> {
        let mut remaining_edges = std::mem::take(&mut *self.0.lock()).into_iter();
        Ok(Input::Tasks(Box::new(std::iter::from_fn(move || {
            let edges: Vec<_> = remaining_edges.by_ref().take(EDGES_PER_TASK).collect();
            (!edges.is_empty()).then(|| Ok(create_task(edges)))
        }))))
    }
}

fn create_task(edges: Vec<Edge>) -> EncodeTask {
    let input_bytes = edges.len() as u64;
    let encode = Box::new(move |chunk: &mut Chunk| {
        for edge in edges {
            chunk.push_document(RecordLocation::default(), &edge.compute_id(), None, |output| {
                serde_json::to_writer(output, &edge).expect("an edge is serializable")
            });
        }
        None
    });
    EncodeTask { input_bytes, buffered_bytes: 0, encode }
}
