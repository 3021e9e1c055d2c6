//! Which NVRTC podium chooses for a card and a driver.

use std::fs;

use crate::common::{Workspace, finish, repo};

#[test]
fn the_nvrtc_that_suits_the_card_and_the_driver_is_chosen() {
    let workspace = Workspace::new();
    let fake = |path: &str, macros: &str| {
        workspace.write(path, "");
        workspace.compile(
            path,
            &repo("tests/programs/fake_cuda.c"),
            &format!("-shared -fPIC {macros}"),
        );
    };
    // These version numbers are far ahead, so that a real NVRTC on this machine is not mistaken for one.
    fake(
        "new/lib64/libnvrtc.so",
        "-DMAJOR=93 -DOLDEST=75 -DNEWEST=920",
    );
    fake(
        "venv/lib/python3.12/site-packages/nvidia/cuda_nvrtc/lib/libnvrtc.so.12",
        "-DMAJOR=92 -DOLDEST=11 -DNEWEST=900",
    );
    for (card, driver, variable, said) in [
        (90, 93, "", "version 93.0"),
        (11, 93, "", "version 92.0"),
        (900, 92, "", "version 92.0"),
        (900, 93, "", "version 92.0"),
        (990, 93, "", "version 93.0"),
        (90, 10, "", "NVRTC 93.0 needs a newer driver"),
        (
            11,
            93,
            "new/lib64/libnvrtc.so",
            "NVRTC 93.0 no longer compiles for this GPU (sm_11)",
        ),
    ] {
        fake(
            "driver/libcuda.so",
            &format!("-DCARD={card} -DDRIVER={driver}"),
        );
        let mut doctor = workspace.command("doctor");
        let folders = [
            ("LD_LIBRARY_PATH", "driver"),
            ("CUDA_HOME", "new"),
            ("VIRTUAL_ENV", "venv"),
        ];
        doctor.envs(folders.map(|(name, folder)| (name, workspace.path(folder))));
        // Without a PATH, `doctor` has no toolchains to try.
        let stdout = finish(
            doctor
                .env("PODIUM_NVRTC", variable)
                .env("PATH", "")
                .env("COLUMNS", "500"),
        )
        .stdout;
        assert!(
            stdout.contains(said),
            "sm_{card}, driver {driver}: {stdout}"
        );
    }
}

/// pip's NVRTC has no search path of its own for its library of built-in functions.
#[test]
fn an_nvrtc_finds_the_builtins_that_lie_beside_it() {
    let workspace = Workspace::new();
    let source = fs::read_to_string(repo("tests/programs/fake_cuda.c")).unwrap();
    let compiler = r#"
        #include <dlfcn.h>
        int nvrtcCreateProgram() { return 0; }
        int nvrtcDestroyProgram() { return 0; }
        int nvrtcCompileProgram() { return !dlopen("libnvrtc-builtins.so.13.0", RTLD_NOW); }
        int nvrtcGetCUBINSize(void *program, long *size) { return *size = 1, 0; }
        int nvrtcGetCUBIN() { return 0; }"#;
    let source = workspace.write("pip/nvrtc.c", source + compiler);
    let flags = "-shared -fPIC -DMAJOR=13 -DOLDEST=75 -DNEWEST=120";
    let nvrtc = workspace.compile("pip/libnvrtc.so.13", &source, flags);
    let builtins = "libnvrtc-builtins.so.13.0";
    workspace.compile(
        &format!("pip/{builtins}"),
        &source,
        &format!("{flags} -Wl,-soname,{builtins}"),
    );
    finish(
        workspace
            .command("doctor --compile-kernels 90")
            .env("PODIUM_NVRTC", nvrtc)
            .env("CUDA_VISIBLE_DEVICES", ""),
    )
    .success();
}
