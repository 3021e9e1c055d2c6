//! What the judge is doing, for whoever shows progress.

#[derive(Debug, Clone)]
pub enum Event {
    /// A stage that may take a while.
    Stage(String),
    /// One step within it.
    Step(String),
    /// Another podium process has the machine.
    Waiting,
    Warning(String),
}

pub type Events<'a> = &'a (dyn Fn(Event) + Sync);
