//! The mock cluster, seen through its gRPC services.

mod batches;
mod crashes;
mod disks;
mod faults;
mod layers;
mod log_backup;
mod pd;
mod planting;
mod recordings;
mod regions;
mod store;
mod tcp;
mod wire;
