//! The repository's own tasks. `cargo xtask --help` lists them.

fn main() -> anyhow::Result<()> {
    xtask::run()
}
