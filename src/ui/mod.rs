pub fn run(_: Vec<crate::board::Project>, _: &crate::config::Config) -> crate::Result<()> {
    Ok(())
}
