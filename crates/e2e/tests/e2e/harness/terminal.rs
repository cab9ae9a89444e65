//! A `down` that asks its question on a terminal.

use std::{
    fs::{File, OpenOptions},
    io::{BufRead, BufReader, Write},
    os::unix::fs::OpenOptionsExt,
    thread,
};

use rustix::{
    fs::OFlags,
    pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt},
};

use super::{Run, Scene};

impl Scene {
    /// Does `meanwhile` once the question stands, and then answers yes.
    pub fn down_after(&self, meanwhile: impl FnOnce()) -> Run {
        let user = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
        rustix::io::fcntl_setfd(&user, rustix::io::FdFlags::CLOEXEC).unwrap();
        grantpt(&user).and_then(|()| unlockpt(&user)).unwrap();
        let path = ptsname(&user, Vec::new()).unwrap().into_string().unwrap();
        let mut options = OpenOptions::new();
        options.read(true).write(true);
        options.custom_flags(OFlags::NOCTTY.bits().try_into().unwrap());
        // It keeps the terminal open until the shell has.
        let _held = options.open(&path).unwrap();

        let mut command = self.command_of("sh");
        command.args(["-c", r#"exec "$@" <"$0" 2>"$0""#, &path, super::PROGRAM]);
        let run = self.launch(command.args(["down", "files", "-o", "json"]));
        let user = File::from(user);
        let mut screen = BufReader::new(user.try_clone().unwrap()).split(b']');
        run.until_event("the plan", |it| it["event"] == "plan");
        screen.find(|it| it.as_ref().unwrap().ends_with(b"[y/N"));
        meanwhile();
        (&user).write_all(b"y\n").unwrap();
        thread::spawn(move || screen.take_while(Result::is_ok).count());
        run
    }
}
