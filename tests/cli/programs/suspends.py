"""Takes its time to tidy up before it stops, as a full-screen program does."""

import signal
import time

signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTSTP])
print("ready", flush=True)
signal.sigwait([signal.SIGTSTP])
time.sleep(0.5)
print("tidied", flush=True)
signal.raise_signal(signal.SIGSTOP)
raise SystemExit(5)
