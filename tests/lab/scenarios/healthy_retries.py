from machines import CENTRAL, boot, work

CONFIG = CENTRAL
FLAKY = '#!/bin/sh\nsleep 15; echo >>"tries.$1"; [ "$(wc -l <"tries.$1")" -ge 3 ]\n'
STEPS = '#!/bin/sh\nsleep 20; echo >>steps; [ "$(wc -l <steps)" -ge 12 ] || exit 85\n'


def run(pool):
    pool.note = (
        "No fault: bob's jobs succeed at the third try, carol's checkpoint and go on twelve times, and dave's runs "
        "every minute by its cron schedule."
    )
    for number in range(1, 4):
        boot(pool, number)
    for user, script in (("bob", FLAKY), ("carol", STEPS)):
        pool.sh(f"cd /srv/home/{user}; cat >job; chmod 755 job", user, stdin=script)
    pool.submit("bob", "executable=job\narguments=$(Process)\nshould_transfer_files=NO\nmax_retries=5\nqueue 12\n")
    pool.submit("carol", "executable=job\nshould_transfer_files=YES\ncheckpoint_exit_code=85\nqueue 2\n")
    pool.submit("dave", "executable=/bin/true\ncron_minute=*\ncron_window=50\non_exit_remove=false\nqueue\n")
    work(pool, 420, 1, users=("alice",))
