//! The watchers of one stream.
//!
//! A watcher is a cursor into the history. If a compaction overtakes the cursor, events are lost
//! for good, so the watcher is cancelled and its client has to read afresh. A cursor moves only
//! while its client reads, which makes every watcher here what etcd calls a slow one. Progress is
//! reported on request only, and replies are never fragmented.

use std::collections::BTreeMap;

use locktide_proto::etcdserverpb::watch_create_request::FilterType;
use locktide_proto::etcdserverpb::watch_request::RequestUnion;
use locktide_proto::etcdserverpb::{WatchCreateRequest, WatchRequest, WatchResponse};
use locktide_proto::mvccpb::Event;
use locktide_proto::mvccpb::event::EventType;

use super::state::State;
use super::store::Span;

/// The id of a reply that concerns no single watcher.
const NO_WATCHER: i64 = -1;

#[derive(Default)]
pub(crate) struct Watchers {
    open: BTreeMap<i64, Watcher>,
    next_id: i64,
}

struct Watcher {
    request: WatchCreateRequest,
    span: Span,
    next_revision: i64,
}

impl Watchers {
    /// Answers a client's request, if it calls for an answer.
    pub(crate) fn handle(&mut self, state: &State, request: WatchRequest) -> Option<WatchResponse> {
        match request.request_union? {
            RequestUnion::CreateRequest(request) => Some(match self.create(state, request) {
                Ok(id) => WatchResponse { created: true, ..reply(state, id) },
                Err(reason) => WatchResponse {
                    created: true,
                    canceled: true,
                    cancel_reason: reason.to_owned(),
                    ..reply(state, NO_WATCHER)
                },
            }),
            RequestUnion::CancelRequest(request) => {
                self.open.remove(&request.watch_id)?;
                Some(WatchResponse { canceled: true, ..reply(state, request.watch_id) })
            }
            RequestUnion::ProgressRequest(_) => Some(reply(state, NO_WATCHER)),
        }
    }

    /// Returns the next reply that some watcher is owed.
    pub(crate) fn due(&mut self, state: &State) -> Option<WatchResponse> {
        let compact_revision = state.store.compacted();
        for (&id, watcher) in &mut self.open {
            if watcher.next_revision < compact_revision {
                self.open.remove(&id);
                return Some(WatchResponse {
                    canceled: true,
                    compact_revision,
                    ..reply(state, id)
                });
            }
            let events = watcher.catch_up(state);
            if !events.is_empty() {
                return Some(WatchResponse { events, ..reply(state, id) });
            }
        }
        None
    }

    fn create(&mut self, state: &State, request: WatchCreateRequest) -> Result<i64, &'static str> {
        let span = Span::new(&request.key, &request.range_end);
        if span.is_empty() {
            return Err("mvcc: watcher range is empty");
        }
        let mut id = request.watch_id;
        if id == 0 {
            id = (self.next_id..).find(|id| !self.open.contains_key(id)).unwrap_or_default();
            self.next_id = id + 1;
        } else if self.open.contains_key(&id) {
            return Err("mvcc: duplicate watch ID provided on the WatchStream");
        }
        let next_revision = match request.start_revision {
            0 => state.store.revision() + 1,
            revision => revision,
        };
        self.open.insert(id, Watcher { request, span, next_revision });
        Ok(id)
    }
}

impl Watcher {
    fn catch_up(&mut self, state: &State) -> Vec<Event> {
        let is_wanted = |event: &&Event| {
            let filter = match event.r#type() {
                EventType::Put => FilterType::Noput,
                EventType::Delete => FilterType::Nodelete,
            };
            !self.request.filters.contains(&filter.into())
        };
        let events = state.store.events(&self.span, self.next_revision).filter(is_wanted);
        let mut events: Vec<_> = events.cloned().collect();
        if !self.request.prev_kv {
            events.iter_mut().for_each(|event| event.prev_kv = None);
        }
        self.next_revision = self.next_revision.max(state.store.revision() + 1);
        events
    }
}

fn reply(state: &State, watch_id: i64) -> WatchResponse {
    WatchResponse { header: state.header(), watch_id, ..Default::default() }
}
