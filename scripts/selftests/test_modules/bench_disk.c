// SPDX-License-Identifier: GPL-2.0
/*
 * /dev/bench_disk, a write-only disk that keeps nothing and takes a seeded,
 * random time over each request.
 *
 * Under -icount a real disk has no meaningful timing, so a thread on CPU 0 plays
 * the device, and its completions reach the writer's CPU as interrupts. It spins
 * while the disk is open. A timer on the writer's CPU would tell the governor when
 * the write ends, and one on an idle CPU would let the governor slow the device.
 */

#include <linux/blk-mq.h>
#include <linux/kthread.h>
#include <linux/module.h>
#include <linux/prandom.h>

#define DEVICE_CPU	0
#define MIN_SERVICE_NS	(30 * NSEC_PER_USEC)
#define MAX_SERVICE_NS	(80 * NSEC_PER_USEC)
#define CAPACITY_BYTES	SZ_1G

/* The queue is one deep, so there is one of each. */
static struct request *in_flight;
static ktime_t done_at;

static struct rnd_state service_times;
static struct task_struct *device;
static struct blk_mq_tag_set tag_set;
static struct gendisk *disk;

static int play_device(void *unused)
{
	while (!kthread_should_stop()) {
		/* Pairs with the release in queue_request(). */
		if (smp_load_acquire(&in_flight) && ktime_after(ktime_get(), done_at))
			blk_mq_complete_request(xchg(&in_flight, NULL));

		/* QEMU changes vCPU at every PAUSE, which is slow, so space them out. */
		asm volatile(".rept 100; nop; .endr");
		cpu_relax();
		cond_resched();
	}
	return 0;
}

static blk_status_t queue_request(struct blk_mq_hw_ctx *hctx, const struct blk_mq_queue_data *data)
{
	u32 extra_ns;

	if (req_op(data->rq) != REQ_OP_WRITE)
		return BLK_STS_NOTSUPP;

	blk_mq_start_request(data->rq);
	extra_ns = prandom_u32_state(&service_times) % (MAX_SERVICE_NS - MIN_SERVICE_NS);
	done_at = ktime_add_ns(ktime_get(), MIN_SERVICE_NS + extra_ns);
	/* The device must see done_at first. */
	smp_store_release(&in_flight, data->rq);
	return BLK_STS_OK;
}

static void complete_request(struct request *request)
{
	blk_mq_end_request(request, BLK_STS_OK);
}

static const struct blk_mq_ops queue_ops = {
	.queue_rq = queue_request,
	.complete = complete_request,
};

static int open_disk(struct gendisk *unused, blk_mode_t mode)
{
	if (disk_openers(disk))
		return -EBUSY;

	/* Every run meets the same times. */
	prandom_seed_state(&service_times, 1);
	device = kthread_run_on_cpu(play_device, NULL, DEVICE_CPU, KBUILD_MODNAME "/%u");
	return PTR_ERR_OR_ZERO(device);
}

static void release_disk(struct gendisk *unused)
{
	kthread_stop(device);
}

static const struct block_device_operations disk_ops = {
	.owner = THIS_MODULE,
	.open = open_disk,
	.release = release_disk,
};

static int __init bench_disk_init(void)
{
	int err;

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
	put_disk(disk);
	blk_mq_free_tag_set(&tag_set);
}

module_init(bench_disk_init);
module_exit(bench_disk_exit);

MODULE_DESCRIPTION("Test disk that completes writes by interrupt after 30 to 80 us");
MODULE_LICENSE("GPL");
