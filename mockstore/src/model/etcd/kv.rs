//! Reads, writes and transactions.
//!
//! A lone request runs as a transaction of one. A transaction first checks its shape, then
//! evaluates every comparison, nested ones too, and only then writes: a refusal changes nothing.

use std::cmp::Ordering;

use bytes::Bytes;
use locktide_proto::etcdserverpb::compare::{CompareResult, CompareTarget, TargetUnion};
use locktide_proto::etcdserverpb::range_request::{SortOrder, SortTarget};
use locktide_proto::etcdserverpb::request_op::Request;
use locktide_proto::etcdserverpb::response_op::Response;
use locktide_proto::etcdserverpb::{
    Compare, DeleteRangeRequest, DeleteRangeResponse, PutRequest, PutResponse, RangeRequest,
    RangeResponse, RequestOp, ResponseOp, TxnRequest, TxnResponse,
};
use locktide_proto::mvccpb::KeyValue;
use tonic::Status;

use super::lease::lease_not_found;
use super::state::State;
use super::store::Span;

/// etcd's default `--max-txn-ops`.
const MAX_TXN_OPS: usize = 128;
/// etcd's default `--max-request-bytes`.
const MAX_REQUEST_BYTES: usize = 3 << 19;

/// A request whose comparisons are settled and which can no longer fail.
enum Step<'a> {
    Range(&'a RangeRequest),
    Put(&'a PutRequest),
    Delete(&'a DeleteRangeRequest),
    Txn { succeeded: bool, steps: Vec<Step<'a>> },
}

impl State {
    pub(crate) fn execute(&mut self, request: &Request) -> Result<Response, Status> {
        if request.encoded_len() > MAX_REQUEST_BYTES {
            return Err(invalid("request is too large"));
        }
        check_shape(request)?;
        let step = self.plan(request)?;
        Ok(self.apply(step))
    }

    pub(crate) fn compact(&mut self, revision: i64) -> Result<(), Status> {
        self.check_readable(revision)?;
        if revision <= self.store.compacted() {
            return Err(compacted());
        }
        self.store.compact(revision);
        Ok(())
    }

    fn plan<'a>(&self, request: &'a Request) -> Result<Step<'a>, Status> {
        match request {
            Request::RequestRange(range) => {
                self.check_readable(range.revision).map(|()| Step::Range(range))
            }
            Request::RequestPut(put) => {
                if put.lease != 0 && self.leases.get(put.lease).is_none() {
                    return Err(lease_not_found());
                }
                if (put.ignore_value || put.ignore_lease) && self.store.get(&put.key).is_none() {
                    return Err(invalid("key not found"));
                }
                Ok(Step::Put(put))
            }
            Request::RequestDeleteRange(delete) => Ok(Step::Delete(delete)),
            Request::RequestTxn(txn) => {
                let succeeded = txn.compare.iter().all(|compare| self.holds(compare));
                let branch = if succeeded { &txn.success } else { &txn.failure };
                let steps = requests(branch).map(|op| self.plan(op)).collect::<Result<_, _>>()?;
                Ok(Step::Txn { succeeded, steps })
            }
        }
    }

    fn check_readable(&self, revision: i64) -> Result<(), Status> {
        if revision > self.store.revision() {
            Err(Status::out_of_range("etcdserver: mvcc: required revision is a future revision"))
        } else if revision > 0 && revision < self.store.compacted() {
            Err(compacted())
        } else {
            Ok(())
        }
    }

    fn holds(&self, compare: &Compare) -> bool {
        let span = Span::new(&compare.key, &compare.range_end);
        let mut entries = self.store.scan(&span).peekable();
        if entries.peek().is_some() {
            return entries.all(|entry| satisfies(entry, compare));
        }
        // A missing key has zero for every number, but no value: not even an empty one.
        compare.target() != CompareTarget::Value && satisfies(&KeyValue::default(), compare)
    }

    fn apply(&mut self, step: Step<'_>) -> Response {
        match step {
            Step::Range(request) => Response::ResponseRange(self.range(request)),
            Step::Put(request) => Response::ResponsePut(self.put(request)),
            Step::Delete(request) => {
                let deleted = self.store.delete(&Span::new(&request.key, &request.range_end));
                Response::ResponseDeleteRange(DeleteRangeResponse {
                    header: self.header(),
                    deleted: deleted.len() as i64,
                    prev_kvs: if request.prev_kv { deleted } else { Vec::new() },
                })
            }
            Step::Txn { succeeded, steps } => {
                let apply = |step| ResponseOp { response: Some(self.apply(step)) };
                let responses = steps.into_iter().map(apply).collect();
                Response::ResponseTxn(TxnResponse { header: self.header(), succeeded, responses })
            }
        }
    }

    fn put(&mut self, request: &PutRequest) -> PutResponse {
        let old = self.store.get(&request.key).cloned().unwrap_or_default();
        let value = if request.ignore_value { &old.value } else { &request.value };
        let lease = if request.ignore_lease { old.lease } else { request.lease };
        let previous = self.store.put(&request.key, value, lease);
        PutResponse { header: self.header(), prev_kv: previous.filter(|_| request.prev_kv) }
    }

    fn range(&self, request: &RangeRequest) -> RangeResponse {
        let revision = if request.revision > 0 { request.revision } else { self.store.revision() };
        let mut kvs = self.store.scan_at(&Span::new(&request.key, &request.range_end), revision);
        // etcd counts the whole span, before the filters and the limit.
        let count = kvs.len() as i64;
        let within = |n, min, max| n >= min && (max == 0 || n <= max);
        kvs.retain(|kv| {
            let (created, modified) = (kv.create_revision, kv.mod_revision);
            !request.count_only
                && within(modified, request.min_mod_revision, request.max_mod_revision)
                && within(created, request.min_create_revision, request.max_create_revision)
        });
        kvs.sort_by(|a, b| match request.sort_order() {
            SortOrder::Descend => order(b, a, request.sort_target()),
            SortOrder::None | SortOrder::Ascend => order(a, b, request.sort_target()),
        });
        let limit = usize::try_from(request.limit).ok().filter(|&n| n > 0).unwrap_or(usize::MAX);
        let more = kvs.len() > limit;
        kvs.truncate(limit);
        if request.keys_only {
            kvs.iter_mut().for_each(|kv| kv.value.clear());
        }
        RangeResponse { header: self.header(), kvs, more, count }
    }
}

/// Refuses what is wrong whichever branches are taken.
fn check_shape(request: &Request) -> Result<(), Status> {
    let txn = match request {
        Request::RequestRange(RangeRequest { key, .. })
        | Request::RequestPut(PutRequest { key, .. })
        | Request::RequestDeleteRange(DeleteRangeRequest { key, .. }) => return check_key(key),
        Request::RequestTxn(txn) => txn,
    };
    let TxnRequest { compare, success, failure } = txn;
    if compare.len().max(success.len()).max(failure.len()) > MAX_TXN_OPS {
        return Err(invalid("too many operations in txn request"));
    }
    compare.iter().try_for_each(|compare| check_key(&compare.key))?;
    for branch in [success, failure] {
        requests(branch).try_for_each(check_shape)?;
        check_distinct(branch)?;
    }
    Ok(())
}

fn check_key(key: &Bytes) -> Result<(), Status> {
    if key.is_empty() { Err(invalid("key is not provided")) } else { Ok(()) }
}

/// A key that a branch puts must not be put again, or deleted, by that branch.
fn check_distinct(branch: &[RequestOp]) -> Result<(), Status> {
    let writes = |request: &Request, key: &Bytes| match request {
        Request::RequestPut(put) => put.key == *key,
        Request::RequestDeleteRange(it) => Span::new(&it.key, &it.range_end).contains(key),
        Request::RequestRange(_) | Request::RequestTxn(_) => false,
    };
    for request in requests(branch) {
        if let Request::RequestPut(put) = request
            && requests(branch).filter(|other| writes(other, &put.key)).count() > 1
        {
            return Err(invalid("duplicate key given in txn request"));
        }
    }
    Ok(())
}

fn requests(branch: &[RequestOp]) -> impl Iterator<Item = &Request> {
    branch.iter().filter_map(|op| op.request.as_ref())
}

fn satisfies(entry: &KeyValue, compare: &Compare) -> bool {
    let (number, value) = match &compare.target_union {
        Some(TargetUnion::Value(value)) => (0, &value[..]),
        Some(
            TargetUnion::Version(n)
            | TargetUnion::CreateRevision(n)
            | TargetUnion::ModRevision(n)
            | TargetUnion::Lease(n),
        ) => (*n, &[][..]),
        None => (0, &[][..]),
    };
    let ordering = match compare.target() {
        CompareTarget::Version => entry.version.cmp(&number),
        CompareTarget::Create => entry.create_revision.cmp(&number),
        CompareTarget::Mod => entry.mod_revision.cmp(&number),
        CompareTarget::Lease => entry.lease.cmp(&number),
        CompareTarget::Value => entry.value[..].cmp(value),
    };
    match compare.result() {
        CompareResult::Equal => ordering.is_eq(),
        CompareResult::NotEqual => ordering.is_ne(),
        CompareResult::Greater => ordering.is_gt(),
        CompareResult::Less => ordering.is_lt(),
    }
}

fn order(a: &KeyValue, b: &KeyValue, by: SortTarget) -> Ordering {
    match by {
        SortTarget::Key => a.key.cmp(&b.key),
        SortTarget::Version => a.version.cmp(&b.version),
        SortTarget::Create => a.create_revision.cmp(&b.create_revision),
        SortTarget::Mod => a.mod_revision.cmp(&b.mod_revision),
        SortTarget::Value => a.value.cmp(&b.value),
    }
}

// etcd's own clients recognise an error by its text.
fn invalid(reason: &str) -> Status {
    Status::invalid_argument(format!("etcdserver: {reason}"))
}

fn compacted() -> Status {
    Status::out_of_range("etcdserver: mvcc: required revision has been compacted")
}
