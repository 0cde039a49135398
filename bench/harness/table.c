// SPDX-License-Identifier: MIT
#include "table.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "placement.h"

#define CELL_SIZE 96
/* Several times the round trip between the farthest cores of a large machine. */
#define MAX_PLAUSIBLE_FLOOR_NS 3000
#define MAX_CLIENT_LOAD 0.95
#define NAME_WIDTH 44
#define VALUE_WIDTH 12

enum {
	VARIANT,
	BASELINE,
	TIME,
	CPU,
	SPEEDUP,
	SPREAD,
	FORWARDED,
	VERDICT,
	COLUMNS
};

static const struct column {
	const char *title;
	int width; /* negative to align left */
} columns[COLUMNS] = {
	{ "variant", -14 }, { "baseline", -14 }, { "time", 8 },	     { "cores", 7 },
	{ "speedup", 7 },   { "spread", 11 },	 { "forwarded", 9 }, { "verdict", 0 },
};

typedef char line_t[COLUMNS][CELL_SIZE];

static const char *disk_file_system;

static const char *text(json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key));
}

static double number(json_t *object, const char *key)
{
	return json_number_value(json_object_get(object, key));
}

static bool has(json_t *object, const char *key)
{
	json_t *value = json_object_get(object, key);

	return value && !json_is_null(value) && !json_is_false(value);
}

static __attribute__((format(printf, 2, 3))) void append(char *cell, const char *template, ...)
{
	size_t used = strlen(cell);
	va_list arguments;

	va_start(arguments, template);
	vsnprintf(cell + used, CELL_SIZE - used, template, arguments);
	va_end(arguments);
}

static void append_time(char *cell, double time)
{
	static const char *const units[] = { "ns", "us", "ms", "s" };
	size_t unit = 0;

	for (; time >= 999.5 && unit < ARRAY_SIZE(units) - 1; unit++)
		time /= 1000;
	append(cell, "%.*f %s", time < 9.995 ? 2 : time < 99.95, time, units[unit]);
}

static void append_forwarded(char *cell, json_t *entry)
{
	/* Rounded down, so that 100% means all. */
	if (has(entry, "forwarded"))
		append(cell, "%.1f%%", (double)(long)(number(entry, "forwarded") * 1000) / 10);
	else
		append(cell, "-");
}

/* A spread that includes 1.00, as it is printed, shows no difference. */
static const char *verdict(json_t *row)
{
	if (number(row, "min") >= 1.005)
		return "faster";
	return number(row, "max") < 0.995 ? "slower" : "tie";
}

static void print_line(line_t line)
{
	for (int i = 0; i < COLUMNS; i++)
		printf("%s%*s", i && i != VERDICT ? " " : "  ", columns[i].width, line[i]);
	putchar('\n');
}

static void print_titles(void)
{
	line_t titles = { "" };

	for (int i = 0; i < COLUMNS; i++)
		append(titles[i], "%s", columns[i].title);
	print_line(titles);
}

static void print_result(json_t *row)
{
	line_t line = { "" };

	append(line[VARIANT], "%s", text(row, "variant"));
	append(line[BASELINE], "%s", text(row, "baseline"));
	append_time(line[TIME], number(row, "time_ns"));
	if (has(row, "cpu_ns") && has(row, "baseline_cpu_ns"))
		append(line[CPU], "%.1f/%.1f", number(row, "cpu_ns") / number(row, "time_ns"),
		       number(row, "baseline_cpu_ns") / number(row, "baseline_time_ns"));
	append(line[SPEEDUP], "%.2fx", number(row, "speedup"));
	append(line[SPREAD], "%.2f-%.2f", number(row, "min"), number(row, "max"));
	append_forwarded(line[FORWARDED], row);
	append(line[VERDICT], "%s", verdict(row));
	print_line(line);
}

/* @side is "" or "baseline_". */
static void append_time_of(char *cell, const char *label, json_t *row, const char *side,
			   const char *key)
{
	char name[CELL_SIZE] = "";

	append(name, "%s%s", side, key);
	if (!has(row, name))
		return;
	append(cell, "%s", label);
	append_time(cell, number(row, name));
}

static void print_service(const char *operation, json_t *row, bool baseline)
{
	const char *side = baseline ? "baseline_" : "";
	char cell[CELL_SIZE] = "";

	append_time_of(cell, "; p99 ", row, side, "p99_ns");
	append_time_of(cell, "; total CPU ", row, side, "cpu_ns");
	if (has(row, "server_cpu_ns")) {
		append_time_of(cell, ", without clients ", row, side, "server_cpu_ns");
		append(cell, "; clients %.0f%% busy",
		       100 * number(row, baseline ? "baseline_client_load" : "client_load"));
	} else {
		append_time_of(cell, "; the program's CPU ", row, side, "program_cpu_ns");
	}
	printf("  %s: %.0f %ss/s%s\n", text(row, baseline ? "baseline" : "variant"),
	       number(row, baseline ? "baseline_per_second" : "per_second"), operation, cell);
}

/* Prints a line for each variant, and then for each baseline that is not also a variant. */
static void print_services(const struct benchmark *benchmark, json_t *results)
{
	json_t *row, *printed = allocated(json_object());
	size_t i;

	for (int baseline = 0; baseline < 2; baseline++) {
		json_array_foreach(results, i, row) {
			const char *name = text(row, baseline ? "baseline" : "variant");

			if (!json_object_get(printed, name))
				print_service(benchmark->operation, row, baseline);
			json_object_set_new(printed, name, json_true());
		}
	}
	json_decref(printed);
	json_array_foreach(results, i, row)
		if (number(row, "client_load") > MAX_CLIENT_LOAD) {
			puts("  The clients' CPUs were full, so they may have set the pace.");
			break;
		}
}

static void print_measurement(json_t *entry)
{
	char share[CELL_SIZE] = "";

	if (has(entry, "forwarded")) {
		append(share, ", ");
		append_forwarded(share, entry);
		append(share, " forwarded");
	}
	printf("  %s: %.2f %s (spread %.2f to %.2f%s)\n", text(entry, "variant"),
	       number(entry, "value"), text(entry, "unit"), number(entry, "min"),
	       number(entry, "max"), share);
}

/* A line for each name, and a column for each variant. The values are times. */
static void print_named(const struct benchmark *benchmark, json_t *measurements)
{
	json_t *lines = allocated(json_object()), *entry, *line;
	const char *name;
	size_t i;

	json_array_foreach(measurements, i, entry) {
		if (!json_object_get(lines, text(entry, "name")))
			json_object_set_new(lines, text(entry, "name"), json_array());
		json_array_append(json_object_get(lines, text(entry, "name")), entry);
	}
	printf("  %*s", NAME_WIDTH, "");
	for (const struct gauge *gauge = benchmark->gauges; gauge->variant; gauge++)
		printf("%*s", VALUE_WIDTH, gauge->variant);
	json_object_foreach(lines, name, line) {
		printf("\n  %-*s", NAME_WIDTH, name);
		json_array_foreach(line, i, entry) {
			char cell[CELL_SIZE] = "";

			append_time(cell, number(entry, "value"));
			printf("%*s", VALUE_WIDTH, cell);
		}
	}
	putchar('\n');
	json_decref(lines);
}

static void print_heading(const struct benchmark *benchmark, json_t *row)
{
	char floor[CELL_SIZE] = "";

	printf("\n%s: %s", benchmark->name, benchmark->summary);
	if (benchmark->on_disk)
		printf(", on %s", disk_file_system);
	if (row) {
		if (has(row, "floor_ns")) {
			append(floor, "; floor ");
			append_time(floor, number(row, "floor_ns"));
		}
		printf(" (per %s; pairs: %zu%s)", benchmark->operation,
		       json_array_size(json_object_get(row, "samples")), floor);
	}
	if (number(row, "floor_ns") > MAX_PLAUSIBLE_FLOOR_NS)
		printf("\nSuch a floor means that the machine is busy: do not trust these rows.");
	putchar('\n');
}

void table_begin(json_t *report)
{
	json_t *host = json_object_get(report, "machine");

	printf("Machine: %s, %s, %d CPU%s, Linux %s.\n", text(host, "platform"),
	       text(host, "processor"), machine.cpus, machine.cpus == 1 ? "" : "s",
	       text(host, "kernel"));
	printf("Callers on CPU %d, workers on CPU %d; libmemsc's backend is %s.\n",
	       machine.caller_cpu, machine.worker_cpu, text(host, "backend"));
	if (!placement.shortage) {
		printf("Servers on CPU %d, with %d dedicated, and clients on CPUs %d",
		       placement.server, placement.dedicated_count, placement.clients[0]);
		for (int i = 1; i < placement.client_count; i++)
			printf(", %d", placement.clients[i]);
		puts(".");
	}
	if (!machine.has_module)
		printf("Unmodified programs will only trap: %s.\n", text(host, "module_problem"));
	if (!strcmp(text(host, "platform"), "emulated"))
		puts("Emulated timings are not hardware timings.");
	if (machine.simulated)
		puts("Simulated timings count instructions, one a nanosecond, and no caches.");
	if (number(host, "cpu_step_ns") > 1)
		puts("CPU time is counted in steps of 10 ms; root gets exact figures.");
	disk_file_system = text(host, "disk_file_system");
	if (!has(host, "tmpfs"))
		puts("The files are not on a tmpfs.");
	if (machine.quick)
		puts("This is a quick run: its figures are too short to mean anything.");
	fflush(stdout);
}

void table_add(const struct benchmark *benchmark, json_t *lists)
{
	json_t *results = json_object_get(lists, "results");
	json_t *measurements = json_object_get(lists, "measurements");
	json_t *skipped = json_object_get(lists, "skipped");
	bool is_service = has(json_array_get(results, 0), "program_cpu_ns");
	json_t *entry;
	size_t i;

	print_heading(benchmark, json_array_get(results, 0));
	if (json_array_size(results))
		print_titles();
	json_array_foreach(results, i, entry)
		print_result(entry);
	if (is_service)
		print_services(benchmark, results);
	if (has(json_array_get(measurements, 0), "name"))
		print_named(benchmark, measurements);
	else
		json_array_foreach(measurements, i, entry)
			print_measurement(entry);
	json_array_foreach(skipped, i, entry)
		printf("  %s: skipped: %s\n", text(entry, "variant"), text(entry, "reason"));
	fflush(stdout);
}
