// SPDX-License-Identifier: MIT
/*
 * Check kills a test's whole process group when the test ends, and with it the test's own
 * daemons. A janitor outside that group is the parent of the shared daemon, and sweeps up
 * when the program ends or is killed.
 */
#include "support/daemon.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/link.h"
#include "uapi/gpuplex.h"

#define LOG_TAIL 4000
/* Check limits the size of a message. */
#define LOG_TAIL_IN_MESSAGE 1500

enum order {
	ORDER_START,
	ORDER_STOP,
	ORDER_QUIT,
	ORDER_QUIT_WITH_LOGS
};

/* What the program, its tests and the janitor share. */
static struct {
	struct daemon daemon;
	_Atomic int folders;
	_Atomic int orders_given;
	_Atomic int orders_done;
} * run;

static char run_dir[] = "/tmp/gpuplex-test-XXXXXX";
static const char *program;
static pid_t janitor;
static int orders;

static const char *setting(const char *name, const char *fallback)
{
	const char *value = getenv(name);

	return value && *value ? value : fallback;
}

static const char *test_backend(void)
{
	return setting("GPUPLEX_TEST_BACKEND", "sim");
}

static const char *test_node(void)
{
	return setting("GPUPLEX_TEST_NODE", "socket");
}

bool backend_is(const char *name)
{
	return !strcmp(test_backend(), name);
}

bool node_is(const char *name)
{
	return !strcmp(test_node(), name);
}

static bool serves(const struct daemon *daemon, const char *node)
{
	return !strcmp(daemon->options.node, node);
}

bool is_mounted(const char *path)
{
	char *mounts = file_read("/proc/self/mounts");
	char field[128];
	bool found;

	snprintf(field, sizeof(field), " %s ", path);
	found = mounts && strstr(mounts, field);
	free(mounts);
	return found;
}

const char *daemon_file(const struct daemon *daemon, const char *name)
{
	static char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", daemon->dir, name);
	return path;
}

char *daemon_log(const struct daemon *daemon)
{
	return file_read("%s/log", daemon->dir);
}

static const char *tail_of(const char *text, size_t most)
{
	size_t length = strlen(text);

	return text + (length > most ? length - most : 0);
}

static void fail_with_log(const struct daemon *daemon, const char *what)
{
	const char *log = daemon_log(daemon);

	ck_abort_msg("the daemon %s; its log:\n%s", what,
		     log ? tail_of(log, LOG_TAIL_IN_MESSAGE) : "");
}

static _Noreturn void exec_daemon(const struct daemon *daemon)
{
	const struct daemon_options *options = &daemon->options;
	char node[128], socket[128];
	const char *argv[] = { program,	 "--backend", options->backend, "--config", "config",
			       "--node", socket,      "--node",		node,	    NULL };
	/* Another user may not be able to reach the program by its path. */
	int exe = open(options->program ?: program, O_RDONLY | O_CLOEXEC);
	int log;

	snprintf(socket, sizeof(socket), "socket:%s", daemon->socket);
	if (serves(daemon, "socket"))
		argv[7] = NULL;
	else if (serves(daemon, "kmod"))
		argv[8] = "kmod";
	else
		snprintf(node, sizeof(node), "%s:%s", options->node,
			 daemon->path + (serves(daemon, "cuse") ? strlen("/dev/") : 0));

	if (chdir(daemon->dir))
		_exit(126);
	log = options->log_fd ?: open("log", O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
	dup2(log, STDOUT_FILENO);
	dup2(log, STDERR_FILENO);
	close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_CLOEXEC);
	if (options->env)
		putenv((char *)options->env);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if ((!options->uid || become_user(options->uid)) &&
	    (!options->limit.value.rlim_max ||
	     !setrlimit(options->limit.resource, &options->limit.value)))
		fexecve(exe, (char **)argv, environ);
	perror(program);
	_exit(127);
}

static void fork_daemon(struct daemon *daemon)
{
	pid_t pid = fork();

	if (!pid)
		exec_daemon(daemon);
	daemon->pid = pid;
}

int daemon_reap(struct daemon *daemon, int signal)
{
	uint64_t start = now_ns();
	pid_t pid = daemon->pid;

	if (pid <= 0)
		return -1;
	kill(pid, signal);
	while (!process_ended(pid))
		if (!back_off(start))
			kill(pid, SIGKILL);
	daemon->pid = 0;
	return child_wait(pid);
}

static bool stop_shared(void)
{
	int status = run->daemon.pid ? daemon_reap(&run->daemon, SIGTERM) : 0;

	if (status)
		printf("the shared daemon ended with status %d\n", status);
	return !status;
}

static void unmount(const char *path)
{
	pid_t pid;

	if (!umount2(path, MNT_DETACH))
		return;
	pid = fork();
	if (!pid) {
		execlp("fusermount3", "fusermount3", "-uz", path, NULL);
		_exit(127);
	}
	child_wait(pid);
}

static int remove_entry(const char *path, const struct stat *st, int type, struct FTW *ftw)
{
	return remove(path);
}

/* Returns false if the log in @dir holds a sanitizer's report. */
static bool sweep_folder(const char *dir, bool show_log)
{
	char *log = file_read("%s/log", dir);
	bool clean = !log || (!strstr(log, "Sanitizer") && !strstr(log, "runtime error:"));
	char device[128];

	if (!clean)
		printf("a sanitizer's report in %s/log:\n%s", dir, log);
	else if (show_log && log && *log)
		printf("%s/log:\n%s", dir, tail_of(log, LOG_TAIL));
	free(log);
	snprintf(device, sizeof(device), "%s/device", dir);
	if (is_mounted(device))
		unmount(device);
	return clean;
}

static bool sweep(bool show_logs)
{
	char pattern[sizeof(run_dir) + 2];
	bool clean = true;
	glob_t found;

	snprintf(pattern, sizeof(pattern), "%s/*", run_dir);
	if (!glob(pattern, 0, NULL, &found)) {
		for (size_t i = 0; i < found.gl_pathc; i++)
			clean &= sweep_folder(found.gl_pathv[i], show_logs);
		globfree(&found);
	}
	return !nftw(run_dir, remove_entry, 8, FTW_DEPTH | FTW_PHYS) && clean;
}

static _Noreturn void janitor_main(int fd)
{
	bool clean = true;
	char order;

	setsid();
	for (;;) {
		if (TEMP_FAILURE_RETRY(read(fd, &order, 1)) != 1)
			order = ORDER_QUIT;
		clean &= stop_shared();
		if (order == ORDER_START)
			fork_daemon(&run->daemon);
		else if (order != ORDER_STOP)
			break;
		run->orders_done++;
	}
	/* Whoever read the output may be gone too. */
	signal(SIGPIPE, SIG_IGN);
	_exit(!(sweep(!clean || order == ORDER_QUIT_WITH_LOGS) && clean));
}

static void give_order(char order)
{
	int ticket = ++run->orders_given;

	ck_assert_int_eq(write(orders, &order, 1), 1);
	EVENTUALLY(run->orders_done >= ticket);
}

static bool harness_begin(void)
{
	int fds[2];

	run = shared_alloc(sizeof(*run));
	program = strdup(test_product("bin/gpuplexd"));
	umask(022);
	if (!mkdtemp(run_dir) || chmod(run_dir, 0755) || pipe2(fds, O_CLOEXEC))
		return false;
	janitor = fork();
	if (!janitor) {
		close(fds[1]);
		janitor_main(fds[0]);
	}
	close(fds[0]);
	orders = fds[1];
	return janitor > 0;
}

static bool harness_end(bool failed)
{
	char order = failed ? ORDER_QUIT_WITH_LOGS : ORDER_QUIT;

	return write(orders, &order, 1) == 1 && !child_wait(janitor);
}

__attribute__((constructor)) static void harness_register(void)
{
	test_set_harness(harness_begin, harness_end);
}

void daemon_prepare(struct daemon *daemon, const struct daemon_options *options)
{
	int number = run->folders++;
	const char *config;
	char path[128];

	memset(daemon, 0, sizeof(*daemon));
	if (options)
		daemon->options = *options;
	daemon->options.backend = daemon->options.backend ?: test_backend();
	if (!daemon->options.node)
		daemon->options.node = daemon->options.uid ? "socket" : test_node();

	snprintf(daemon->dir, sizeof(daemon->dir), "%s/%d", run_dir, number);
	ck_assert_msg(!mkdir(daemon->dir, 0755), "%s: %m", daemon->dir);
	if (daemon->options.uid) {
		need_root();
		ck_assert_int_eq(chown(daemon->dir, daemon->options.uid, daemon->options.uid), 0);
	}

	snprintf(daemon->socket, sizeof(daemon->socket), "%s/socket", daemon->dir);
	if (serves(daemon, "kmod"))
		snprintf(daemon->path, sizeof(daemon->path), "/dev/gpuplex");
	else if (serves(daemon, "cuse"))
		snprintf(daemon->path, sizeof(daemon->path), "/dev/%s-%d", basename(run_dir),
			 number);
	else
		snprintf(daemon->path, sizeof(daemon->path), "%s/%s", daemon->dir,
			 serves(daemon, "fuse") ? "device" : "socket");
	config = daemon->options.config ?: "";
	snprintf(path, sizeof(path), "%s/config", daemon->dir);
	file_write(path, config, strlen(config));
}

void daemon_spawn(struct daemon *daemon)
{
	/* The module has one device, and so room for one daemon. */
	if (serves(daemon, "kmod") && run->daemon.pid)
		give_order(ORDER_STOP);
	fork_daemon(daemon);
	ck_assert_msg(daemon->pid > 0, "fork: %m");
}

static bool answers(const char *path)
{
	struct gpuplex_ioc_version version = {};
	struct detail why;
	struct link link;
	int err;

	if (link_open(&link, path, &why))
		return false;
	err = link_ioctl(&link, GPUPLEX_IOC_VERSION, &version, &why);
	link_close(&link);
	return !err;
}

void daemon_await(const struct daemon *daemon)
{
	uint64_t start = now_ns();

	while (!answers(daemon->socket) || !answers(daemon->path)) {
		if (process_ended(daemon->pid))
			fail_with_log(daemon, "did not start");
		if (!back_off(start))
			fail_with_log(daemon, "does not answer");
	}
	/* What the udev rule does on an installed system. */
	if (serves(daemon, "cuse"))
		chmod(daemon->path, 0666);
}

void daemon_start(struct daemon *daemon, const struct daemon_options *options)
{
	daemon_prepare(daemon, options);
	daemon_spawn(daemon);
	daemon_await(daemon);
}

void daemon_stop(struct daemon *daemon)
{
	char log[128];

	if (daemon_reap(daemon, SIGTERM))
		fail_with_log(daemon, "did not exit with 0 on SIGTERM");
	ck_assert_msg(access(daemon->socket, F_OK), "the daemon left its socket behind");
	if (serves(daemon, "fuse"))
		ck_assert_msg(!is_mounted(daemon->path) && access(daemon->path, F_OK),
			      "the daemon left its FUSE node behind");
	ck_assert(sweep_folder(daemon->dir, false));
	/* This log would only be in the way of those that explain a failure. */
	snprintf(log, sizeof(log), "%s/log", daemon->dir);
	unlink(log);
}

const struct daemon *daemon_shared(void)
{
	if (!run->daemon.pid || process_ended(run->daemon.pid)) {
		if (!run->daemon.dir[0])
			daemon_prepare(&run->daemon, NULL);
		give_order(ORDER_START);
		daemon_await(&run->daemon);
	}
	return &run->daemon;
}

static struct daemon own;
static pid_t owner;

static void stop_own(void)
{
	if (getpid() == owner)
		daemon_stop(&own);
}

const struct daemon *daemon_adopt(const struct daemon *prepared)
{
	ck_assert(!owner);
	own = *prepared;
	daemon_spawn(&own);
	daemon_await(&own);
	owner = getpid();
	atexit(stop_own);
	return &own;
}

const struct daemon *daemon_own(const struct daemon_options *options)
{
	struct daemon daemon;

	daemon_prepare(&daemon, options);
	return daemon_adopt(&daemon);
}

const struct daemon *daemon_own_sim(const char *config)
{
	return daemon_own(&(struct daemon_options){ .backend = "sim", .config = config });
}

const struct daemon *daemon_own_unprivileged(struct daemon_options options)
{
	options.uid = geteuid() ? 0 : UID_ALICE;
	daemon_own(&options);
	ck_assert(!options.uid || become_user(options.uid));
	return &own;
}
