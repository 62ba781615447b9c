// SPDX-License-Identifier: MIT
/*
 * The policy, on a model of a GPU and a clock of our own. Like a real one, the model runs a wide
 * kernel to its end and then the next client's, and charges all who had work in flight alike.
 */
#include "sched/fair.h"

#include "support/test.h"

#define US NSEC_PER_USEC
#define MS NSEC_PER_MSEC
#define STEP (10 * US)
#define BACKLOG (4 * MS)
#define MAX_CLIENTS 16

struct client {
	struct entity entity;
	uint64_t kernel, rest;
	uint64_t in_flight, ready_at, charge;
	uint64_t ran, longest_wait;
};

static struct entity root, users[4];
static struct client clients[MAX_CLIENTS];
static unsigned int count;
static uint64_t now, span;

static struct client *add(int user, uint32_t weight, uint64_t context, uint64_t kernel)
{
	struct client *client = &clients[count++];

	if (count == 1) {
		fair_init(&root, NULL);
		for (size_t i = 0; i < ARRAY_SIZE(users); i++)
			fair_init(&users[i], &root);
	}
	fair_init(&client->entity, &users[user]);
	client->entity.weight = weight;
	client->entity.claim = (struct claim){ context, WIDTH_FULL };
	client->kernel = kernel;
	client->ready_at = now;
	fair_activate(&client->entity);
	return client;
}

#define for_each_client(client) \
	for (struct client *client = clients; client < clients + count; client++)

static void tick(void)
{
	for_each_client(client) {
		fair_charge(&client->entity, client->charge);
		client->charge = 0;
		client->entity.running = client->in_flight;
		client->entity.hungry = client->in_flight || now >= client->ready_at;
	}
	fair_decide(&root, now);
}

/* One with a rest between its kernels waits for each. */
static void submit(struct client *client)
{
	uint64_t most = client->rest ? client->kernel : max_u64(BACKLOG, 2 * client->kernel);

	while (!client->entity.held && now >= client->ready_at &&
	       client->in_flight + client->kernel <= most)
		client->in_flight += client->kernel;
}

static void advance(struct client *client)
{
	client->in_flight -= STEP;
	client->ran += STEP;
	if (client->in_flight % client->kernel)
		return;
	client->longest_wait = max_u64(client->longest_wait, now - client->ready_at);
	client->ready_at = now + client->rest;
	if (!client->in_flight && client->entity.held)
		tick();
}

static bool is_wide(const struct client *client)
{
	return client->entity.claim.width == WIDTH_FULL;
}

static void run(uint64_t time)
{
	static unsigned int turn;

	span = time;
	for_each_client(client)
		client->ran = client->longest_wait = 0;
	for (uint64_t end = now + time; now < end; now += STEP) {
		uint64_t width = 0;

		for_each_client(client) {
			submit(client);
			width += client->in_flight ? client->entity.claim.width : 0;
		}
		for_each_client(client) {
			if (!client->in_flight)
				continue;
			client->charge += STEP * client->entity.claim.width / width;
			if (!is_wide(client))
				advance(client);
		}
		for (unsigned int i = 0;
		     i < count && !(clients[turn].in_flight && is_wide(&clients[turn])); i++)
			turn = (turn + 1) % count;
		if (clients[turn].in_flight && is_wide(&clients[turn])) {
			advance(&clients[turn]);
			if (clients[turn].in_flight % clients[turn].kernel == 0)
				turn = (turn + 1) % count;
		}
		if (now % MS == 0)
			tick();
	}
}

static double percent(const struct client *client)
{
	return 100.0 * (double)client->ran / (double)span;
}

#define assert_share(client, wanted) ck_assert_double_eq_tol(percent(client), wanted, 1.5)

/* Each way round; in one context and in two; as two clients and as two users. */
TEST_LOOP(shares_follow_weights_and_not_kernel_lengths, 8)
{
	bool as_users = _i & 4;
	struct client *a = add(0, as_users ? 0 : 30, 1, _i & 1 ? 50 * US : 2 * MS);
	struct client *b =
		add(as_users, as_users ? 0 : 70, _i & 2 ? 2 : 1, _i & 1 ? 2 * MS : 50 * US);

	users[0].weight = as_users ? 30 : 0;
	users[1].weight = 70;
	run(NSEC_PER_SEC);
	assert_share(a, 30);
	assert_share(b, 70);
}

TEST(a_lone_weighted_client_has_the_whole_gpu)
{
	struct client *a = add(0, 1, 1, 50 * US);

	run(100 * MS);
	assert_share(a, 100);
	ck_assert(!fair_decide(&root, now));
}

TEST_LOOP(more_clients_gain_a_user_nothing, 2)
{
	struct client *one = add(0, 0, 1, 50 * US);

	for (uint64_t i = 0; i < 8; i++)
		add(1, _i ? 10000 : 0, _i ? 2 + i : 1, 200 * US);
	run(2 * NSEC_PER_SEC);
	assert_share(one, 50);
}

TEST(clients_with_no_terms_are_left_to_the_hardware)
{
	struct client *a = add(0, 0, 1, 50 * US);

	add(0, 0, 2, 2 * MS);
	run(200 * MS);
	assert_share(a, 2.4);
	ck_assert(!fair_decide(&root, now));
}

TEST(an_idle_share_goes_to_whoever_wants_it)
{
	struct client *busy = add(0, 10, 1, 500 * US), *light = add(0, 90, 1, MS);

	light->rest = 9 * MS;
	run(NSEC_PER_SEC);
	ck_assert_double_gt(percent(light), 9);
	ck_assert_double_gt(percent(busy) + percent(light), 98);
}

TEST(a_light_user_does_not_wait_for_a_turn)
{
	struct client *light = add(0, 0, 1, 50 * US);

	add(1, 0, 2, 100 * US);
	add(2, 0, 3, 100 * US);
	light->rest = 3 * MS;
	run(100 * MS);
	run(NSEC_PER_SEC);
	ck_assert_uint_lt(light->longest_wait, 500 * US);
}

TEST_LOOP(idleness_saves_up_nothing, 2)
{
	struct client *early = add(0, 50, 1, MS), *late = add(0, 50, 1, MS);

	late->ready_at = 3 * NSEC_PER_SEC;
	if (_i)
		fair_deactivate(&late->entity);
	run(3 * NSEC_PER_SEC);
	fair_activate(&late->entity);
	run(500 * MS);
	ck_assert_double_eq_tol(percent(early), 50, 3);
}

/* A lone client is sampled seldom, so much of its time is entered after another has come. */
TEST(time_alone_is_no_debt_to_a_newcomer)
{
	struct client *early = add(0, 0, 1, MS);

	run(10 * MS);
	early->charge += 100 * MS;
	add(1, 0, 2, MS);
	run(200 * MS);
	ck_assert_double_eq_tol(percent(early), 50, 6);
}

TEST(a_long_kernel_is_paid_for_afterwards)
{
	struct client *rare = add(0, 50, 1, 100 * MS), *quick = add(0, 50, 1, 50 * US);

	run(10 * NSEC_PER_SEC);
	ck_assert_double_eq_tol(percent(rare), percent(quick), 6);
}

TEST(a_cap_holds_even_on_an_idle_gpu)
{
	struct client *a = add(0, 0, 1, 2 * MS), *b = add(0, 0, 1, 2 * MS);

	users[0].cap = 25;
	run(2 * NSEC_PER_SEC);
	ck_assert_double_eq_tol(percent(a) + percent(b), 25, 1.5);
	users[0].cap = 0;
	run(NSEC_PER_SEC);
	ck_assert_double_gt(percent(a) + percent(b), 99);
}

TEST(a_kernel_that_never_ends_does_not_hold_its_client_for_good)
{
	struct entity *entity = &add(0, 0, 1, MS)->entity;
	uint64_t free_time = 0;

	entity->cap = 10;
	entity->hungry = entity->running = true;
	for (; now < 5 * FAIR_RELIEF_EVERY / 2; now += MS) {
		fair_charge(entity, MS);
		fair_decide(&root, now);
		free_time += now > NSEC_PER_SEC && !entity->held ? MS : 0;
	}
	ck_assert_uint_eq(free_time, 2 * FAIR_RELIEF_TIME);
}

TEST(what_a_cap_leaves_goes_to_others)
{
	struct client *capped = add(0, 0, 1, MS), *other = add(1, 0, 2, MS);

	capped->entity.cap = 20;
	run(2 * NSEC_PER_SEC);
	assert_share(capped, 20);
	assert_share(other, 80);
}

TEST(no_priority_starves)
{
	struct client *low = add(0, 0, 1, 100 * US), *normal = add(1, 0, 2, 100 * US);
	struct client *high = add(2, 0, 3, 100 * US);

	low->entity.rank = RANK_LOW;
	high->entity.rank = RANK_HIGH;
	run(20 * NSEC_PER_SEC);
	assert_share(high, 93.8);
	assert_share(normal, 5.9);
	ck_assert_double_gt(percent(low), 0.25);
}

TEST(small_kernels_run_beside_large_ones)
{
	struct client *hog = add(0, 0, 1, 2 * MS), *small = add(1, 0, 1, 50 * US);

	small->entity.claim.width = WIDTH_FULL / 32;
	small->entity.rank = RANK_HIGH;
	run(500 * MS);
	assert_share(hog, 100);
	assert_share(small, 100);
}

TEST_LOOP(a_small_neighbour_does_not_upset_the_shares, 2)
{
	struct client *a = add(0, 30, 1, 50 * US), *b = add(0, 70, 1, 2 * MS);
	struct client *small = add(0, _i ? 1 : 1000, 1, 50 * US);

	small->entity.claim.width = WIDTH_FULL / 32;
	run(2 * NSEC_PER_SEC);
	assert_share(a, 30);
	assert_share(b, 70);
}

TEST(new_weights_hold_across_the_clocks_wrap)
{
	struct client *a = add(0, 10, 1, MS), *b = add(0, 90, 1, MS);

	users[0].floor = a->entity.vtime = b->entity.vtime = -(2 * NSEC_PER_SEC);
	run(NSEC_PER_SEC);
	a->entity.weight = 80;
	b->entity.weight = 20;
	run(200 * MS);
	run(2 * NSEC_PER_SEC);
	assert_share(a, 80);
}
