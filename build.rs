fn main() {
    // `include_dir!` does not tell Cargo what it embeds.
    for folder in ["inputs", "kernels", "reference"] {
        println!("cargo::rerun-if-changed={folder}");
    }
}
