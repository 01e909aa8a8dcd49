// SPDX-License-Identifier: GPL-2.0
/*
 * /dev/bench_disk, a write-only disk that keeps nothing and takes a seeded,
 * random time over each request.
 *
 * Under -icount a real disk has no meaningful timing. A timer stands in for the
 * device, on a CPU other than the writer's, where it would tell the governor
 * when the write ends. The completion reaches the writer's CPU as an interrupt.
 */

#include <linux/blk-mq.h>
#include <linux/hrtimer.h>
#include <linux/module.h>
#include <linux/prandom.h>
#include <linux/smp.h>

#define DEVICE_CPU	0
#define MIN_SERVICE_NS	(30 * NSEC_PER_USEC)
#define MAX_SERVICE_NS	(80 * NSEC_PER_USEC)
#define CAPACITY_BYTES	SZ_1G

/* The queue is one deep, so there is one of each. */
static struct request *in_flight;
static ktime_t done_at;
static struct hrtimer timer;
static struct rnd_state service_times;

static struct blk_mq_tag_set tag_set;
static struct gendisk *disk;

static enum hrtimer_restart raise_interrupt(struct hrtimer *unused)
{
	blk_mq_complete_request(in_flight);
	return HRTIMER_NORESTART;
}

static void start_timer(void *unused)
{
	hrtimer_start(&timer, done_at, HRTIMER_MODE_ABS_PINNED_HARD);
}

static call_single_data_t doorbell = CSD_INIT(start_timer, NULL);

static blk_status_t queue_request(struct blk_mq_hw_ctx *hctx, const struct blk_mq_queue_data *data)
{
	u32 extra_ns;

	if (req_op(data->rq) != REQ_OP_WRITE)
		return BLK_STS_NOTSUPP;

	blk_mq_start_request(data->rq);
	in_flight = data->rq;
	extra_ns = prandom_u32_state(&service_times) % (MAX_SERVICE_NS - MIN_SERVICE_NS);
	done_at = ktime_add_ns(ktime_get(), MIN_SERVICE_NS + extra_ns);
	return errno_to_blk_status(smp_call_function_single_async(DEVICE_CPU, &doorbell));
}

static void complete_request(struct request *request)
{
	blk_mq_end_request(request, BLK_STS_OK);
}

static const struct blk_mq_ops queue_ops = {
	.queue_rq = queue_request,
	.complete = complete_request,
};

/* Every run meets the same times. */
static int open_disk(struct gendisk *unused, blk_mode_t mode)
{
	prandom_seed_state(&service_times, 1);
	return 0;
}

static const struct block_device_operations disk_ops = {
	.owner = THIS_MODULE,
	.open = open_disk,
};

static int __init bench_disk_init(void)
{
	int err;

	hrtimer_setup(&timer, raise_interrupt, CLOCK_MONOTONIC, HRTIMER_MODE_ABS_PINNED_HARD);

	err = blk_mq_alloc_sq_tag_set(&tag_set, &queue_ops, 1, BLK_MQ_F_NO_SCHED_BY_DEFAULT);
	if (err)
		return err;

	disk = blk_mq_alloc_disk(&tag_set, NULL, NULL);
	if (IS_ERR(disk)) {
		err = PTR_ERR(disk);
		goto free_tag_set;
	}

	strscpy(disk->disk_name, KBUILD_MODNAME);
	disk->fops = &disk_ops;
	disk->flags = GENHD_FL_NO_PART;
	set_capacity(disk, CAPACITY_BYTES >> SECTOR_SHIFT);
	/* Complete on the writer's CPU, as a device with a queue for each CPU does. */
	blk_queue_flag_set(QUEUE_FLAG_SAME_COMP, disk->queue);
	blk_queue_flag_set(QUEUE_FLAG_SAME_FORCE, disk->queue);

	err = add_disk(disk);
	if (!err)
		return 0;

	put_disk(disk);
free_tag_set:
	blk_mq_free_tag_set(&tag_set);
	return err;
}

static void __exit bench_disk_exit(void)
{
	del_gendisk(disk);
	hrtimer_cancel(&timer);
	put_disk(disk);
	blk_mq_free_tag_set(&tag_set);
}

module_init(bench_disk_init);
module_exit(bench_disk_exit);

MODULE_DESCRIPTION("Test disk that completes writes by interrupt after 30 to 80 us");
MODULE_LICENSE("GPL");
