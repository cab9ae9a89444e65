//! Writes a shim: the root module that wraps the module of a component that has a name or comes from a source.
//!
//! Its files have Windsor's names and syntax. Windsor clears only `*.tf` before it writes its own,
//! so a `.tf.json` of ours would break its next run.

use crate::{
    Cause, files,
    interface::{Attributes, Interface},
    layout::Layout,
    literal,
};

const FILE: &str = "main.tf";

pub fn write(layout: &Layout, interface: &Interface) -> Result<(), Cause> {
    let dir = &layout.work_dir;
    files::create_dir(dir)?;
    for name in files::list(dir)? {
        if name.ends_with(".tf") && name != FILE {
            files::remove(&dir.join(name))?;
        }
    }
    // With a relative path Terraform uses the module in place, so the module can refer to its sibling folders.
    let source = files::relative(dir, &layout.module_dir)?;
    files::write(&dir.join(FILE), &render(&source, interface))
}

fn render(source: &str, interface: &Interface) -> String {
    // Every address in the state starts with `module.main`.
    let mut text = format!(
        "module \"main\" {{\n  source = {}\n",
        literal::string(source)
    );
    for name in interface.variables.keys() {
        text += &format!("  {name} = var.{name}\n");
    }
    text += "}\n";
    for (name, attributes) in &interface.variables {
        text += &format!("\nvariable \"{name}\" {{\n{}}}\n", lines(attributes));
    }
    // A root module may have no ephemeral output.
    let is_stored = |it: &Attributes| it.get("ephemeral").is_none_or(|it| it == "false");
    for (name, attributes) in interface.outputs.iter().filter(|it| is_stored(it.1)) {
        let rest = lines(attributes);
        text += &format!("\noutput \"{name}\" {{\n  value = module.main.{name}\n{rest}}}\n");
    }
    text
}

fn lines(attributes: &Attributes) -> String {
    let line = |(key, value)| format!("  {key} = {value}\n");
    attributes.iter().map(line).collect()
}
