ACLOCAL_AMFLAGS = -I m4
AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir) $(CUDA_CPPFLAGS)
AM_CFLAGS = -std=gnu11 $(WARNINGS)
ARFLAGS = cr
AM_DISTCHECK_CONFIGURE_FLAGS = --with-cuda=$(CUDA_ROOT)

AM_V_NVCC = $(am__v_NVCC_$(V))
am__v_NVCC_ = $(am__v_NVCC_$(AM_DEFAULT_VERBOSITY))
am__v_NVCC_0 = @echo "  NVCC    " $@;
NVCC_COMPILE = $(AM_V_NVCC)$(MKDIR_P) $(@D) && $(NVCC) -O2 $(NVCCFLAGS)

# libmemspy.so. It links with nothing but the C library, to add nothing to the program's scope.

lib_LTLIBRARIES = libmemspy.la
libmemspy_la_SOURCES = \
	preload/activity.c preload/activity.h \
	preload/activity_records.c preload/activity_records.h \
	preload/address_filter.c preload/address_filter.h \
	preload/base.h \
	preload/call.c preload/call.h \
	preload/clock.c preload/clock.h \
	preload/cupti_library.c preload/cupti_library.h \
	preload/deep/deep.c preload/deep/deep.h \
	preload/deep/images.c preload/deep/images.h \
	preload/deep/kernel.c preload/deep/kernel.h \
	preload/deep/peek.c preload/deep/peek.h \
	preload/deep/referenced.c preload/deep/referenced.h \
	preload/deep/store.c preload/deep/store.h \
	preload/deep/touches.c preload/deep/touches.h \
	preload/deep/watched.c preload/deep/watched.h \
	preload/describe.h \
	preload/describe_array.c \
	preload/describe_copy.c \
	preload/describe_launch.c \
	preload/describe_memory.c \
	preload/describe_stream.c \
	preload/dlsym_entry.S \
	preload/driver.c preload/driver.h \
	preload/guard.h \
	preload/hook_rows.c preload/hook_rows.h \
	preload/hook_table.def \
	preload/hooks.c preload/hooks.h \
	preload/kernel_layout.c preload/kernel_layout.h \
	preload/lane.c preload/lane.h \
	preload/loader.c preload/loader.h \
	preload/lookup.c \
	preload/machine.c preload/machine.h \
	preload/message.c preload/message.h \
	preload/modules.c preload/modules.h \
	preload/number.c preload/number.h \
	preload/nvtx.c preload/nvtx.h \
	preload/phases.c preload/phases.h \
	preload/placement.c preload/placement.h \
	preload/plan/allocations.c \
	preload/plan/aside.h \
	preload/plan/blocks.c preload/plan/blocks.h \
	preload/plan/change.c preload/plan/change.h \
	preload/plan/copies.c \
	preload/plan/extent.h \
	preload/plan/libc_hooks.c \
	preload/plan/near.c preload/plan/near.h \
	preload/plan/plan.c preload/plan/plan.h \
	preload/plan/ranges.c preload/plan/ranges.h \
	preload/plan/rules.c preload/plan/rules.h \
	preload/plan/seal.c preload/plan/seal.h \
	preload/plan/sites.c preload/plan/sites.h \
	preload/plan_format.h \
	preload/profilers.c preload/profilers.h \
	preload/python/caller.c preload/python/caller.h \
	preload/python/frames.c preload/python/frames.h \
	preload/python/layout.h \
	preload/rank.c preload/rank.h \
	preload/session.c preload/session.h \
	preload/slots.h \
	preload/stack.c preload/stack.h \
	preload/stack_cache.c preload/stack_cache.h \
	preload/trace_codec.h \
	preload/trace_file.c preload/trace_file.h \
	preload/trace_format.h \
	preload/unloads.c preload/unloads.h \
	preload/window.c preload/window.h
libmemspy_la_CPPFLAGS = $(AM_CPPFLAGS) $(UNWIND_CFLAGS) $(ZSTD_CFLAGS) \
	-DMEMSPY_CUDA_ROOT='"$(CUDA_ROOT)"'
libmemspy_la_CFLAGS = $(AM_CFLAGS) -fvisibility=hidden
libmemspy_la_LDFLAGS = -module -avoid-version -Wl,-z,defs,-z,nodelete,-Bsymbolic \
	-Wl,--version-script=$(srcdir)/preload/libmemspy.map
libmemspy_la_LIBADD = -ldl -lpthread
EXTRA_libmemspy_la_DEPENDENCIES = preload/libmemspy.map

# The analyzer. All but main() is an archive, which the unit tests link with too.

ANALYZER_CPPFLAGS = $(AM_CPPFLAGS) -I$(srcdir)/analyzer -DMEMSPY_LIBDIR='"$(libdir)"' \
	$(GLIB_CFLAGS:-I%=-isystem %) $(JANSSON_CFLAGS) $(DW_CFLAGS) $(NUMA_CFLAGS) $(ZSTD_CFLAGS) \
	$(SQLITE_CFLAGS)
ANALYZER_LIBS = libanalyzer.a $(GLIB_LIBS) $(JANSSON_LIBS) $(DW_LIBS) $(NUMA_LIBS) $(ZSTD_LIBS) \
	$(SQLITE_LIBS) -lstdc++ -ldl -lm

noinst_LIBRARIES = libanalyzer.a
libanalyzer_a_SOURCES = \
	analyzer/advice/advice.c analyzer/advice/advice.h \
	analyzer/calibrate/affinity.c analyzer/calibrate/affinity.h \
	analyzer/calibrate/calibrate.c analyzer/calibrate/calibrate.h \
	analyzer/calibrate/calls.c analyzer/calibrate/calls.h \
	analyzer/calibrate/cycle.c analyzer/calibrate/cycle.h \
	analyzer/calibrate/facts.c analyzer/calibrate/facts.h \
	analyzer/calibrate/probe.c analyzer/calibrate/probe.h \
	analyzer/chart/chart.c analyzer/chart/chart.h \
	analyzer/chart/measured.c analyzer/chart/measured.h \
	analyzer/chart/predicted.c analyzer/chart/predicted.h \
	analyzer/cli/calibrate.c \
	analyzer/cli/check.c \
	analyzer/cli/choices.c analyzer/cli/choices.h \
	analyzer/cli/cli.c analyzer/cli/cli.h \
	analyzer/cli/commands.c \
	analyzer/cli/diff.c \
	analyzer/cli/doctor.c \
	analyzer/cli/export.c \
	analyzer/cli/gpu_options.c \
	analyzer/cli/launch.c analyzer/cli/launch.h \
	analyzer/cli/load.c analyzer/cli/load.h \
	analyzer/cli/machine_option.c \
	analyzer/cli/output.c analyzer/cli/output.h \
	analyzer/cli/page_option.c \
	analyzer/cli/plan_options.c \
	analyzer/cli/record.c \
	analyzer/cli/replay.c \
	analyzer/cli/report.c \
	analyzer/cli/run.c \
	analyzer/cli/steps.h \
	analyzer/cli/strip.c \
	analyzer/cli/try.c \
	analyzer/cli/turns.c analyzer/cli/turns.h \
	analyzer/diff/diff.c analyzer/diff/diff.h \
	analyzer/diff/match.c analyzer/diff/match.h \
	analyzer/doctor/diagnoses.c \
	analyzer/doctor/doctor.h \
	analyzer/doctor/driver.c \
	analyzer/doctor/host.c \
	analyzer/export/csv.c \
	analyzer/export/export.h \
	analyzer/export/perfetto.c \
	analyzer/export/rows.c analyzer/export/rows.h \
	analyzer/export/sqlite.c \
	analyzer/export/tables.c analyzer/export/tables.h \
	analyzer/findings/bandwidth.c \
	analyzer/findings/barely_used.c \
	analyzer/findings/checks.h \
	analyzer/findings/churn.c \
	analyzer/findings/copy_runs.c \
	analyzer/findings/copy_waits.c \
	analyzer/findings/faults.c analyzer/findings/faults.h \
	analyzer/findings/findings.c analyzer/findings/findings.h \
	analyzer/findings/first_touch.c \
	analyzer/findings/idle_sync.c \
	analyzer/findings/inquiry.c analyzer/findings/inquiry.h \
	analyzer/findings/leak.c \
	analyzer/findings/link.c analyzer/findings/link.h \
	analyzer/findings/needless_pinning.c \
	analyzer/findings/pageable.c \
	analyzer/findings/paging.c \
	analyzer/findings/same_bytes.c \
	analyzer/findings/savings.c analyzer/findings/savings.h \
	analyzer/findings/serialized_streams.c \
	analyzer/findings/serializing_sync.c \
	analyzer/findings/uncached.c \
	analyzer/findings/unused.c \
	analyzer/findings/zero_copy.c \
	analyzer/gate/baseline.c \
	analyzer/gate/gate.c analyzer/gate/gate.h \
	analyzer/gate/verdicts.c analyzer/gate/verdicts.h \
	analyzer/gpu/gpu.c analyzer/gpu/gpu.h \
	analyzer/gpu/heap.c analyzer/gpu/heap.h \
	analyzer/gpu/modes.c analyzer/gpu/modes.h \
	analyzer/gpu/supplies.c analyzer/gpu/supplies.h \
	analyzer/graph/calendar.c analyzer/graph/calendar.h \
	analyzer/graph/data_order.c analyzer/graph/data_order.h \
	analyzer/graph/graph.c analyzer/graph/graph.h \
	analyzer/graph/simulate.c \
	analyzer/graph/untrace.c analyzer/graph/untrace.h \
	analyzer/job/differences.c \
	analyzer/job/job.c analyzer/job/job.h \
	analyzer/model/addresses.c analyzer/model/addresses.h \
	analyzer/model/carry.c analyzer/model/carry.h \
	analyzer/model/caveats.c analyzer/model/caveats.h \
	analyzer/model/engines.c analyzer/model/engines.h \
	analyzer/model/handles.c analyzer/model/handles.h \
	analyzer/model/horizon.c analyzer/model/horizon.h \
	analyzer/model/kinds.c \
	analyzer/model/levels.c analyzer/model/levels.h \
	analyzer/model/mode.h \
	analyzer/model/model.c analyzer/model/model.h \
	analyzer/model/paging.c analyzer/model/paging.h \
	analyzer/model/places.c analyzer/model/places.h \
	analyzer/model/probes.c analyzer/model/probes.h \
	analyzer/model/python.c analyzer/model/python.h \
	analyzer/model/ranges.c analyzer/model/ranges.h \
	analyzer/model/reach.c analyzer/model/reach.h \
	analyzer/model/run.c analyzer/model/run.h \
	analyzer/model/sites.c analyzer/model/sites.h \
	analyzer/model/stretches.c analyzer/model/stretches.h \
	analyzer/model/touches.c analyzer/model/touches.h \
	analyzer/model/waits.c analyzer/model/waits.h \
	analyzer/page/embed.S \
	analyzer/pattern/accesses.c \
	analyzer/pattern/buffers.c \
	analyzer/pattern/divergence.c \
	analyzer/pattern/durations.c \
	analyzer/pattern/fold.c \
	analyzer/pattern/groups.c \
	analyzer/pattern/hazards.c \
	analyzer/pattern/known_kernels.h \
	analyzer/pattern/lifetimes.c \
	analyzer/pattern/passes.h \
	analyzer/pattern/pattern.c analyzer/pattern/pattern.h \
	analyzer/pattern/rebirths.c \
	analyzer/pattern/sharing.c \
	analyzer/pattern/signature.c analyzer/pattern/signature.h \
	analyzer/pattern/spans.c analyzer/pattern/spans.h \
	analyzer/pattern/steps.c \
	analyzer/plan/choose.c \
	analyzer/plan/plan.h \
	analyzer/plan/rules.c \
	analyzer/profile/bundled.S \
	analyzer/profile/complete.c analyzer/profile/complete.h \
	analyzer/profile/crossover.c analyzer/profile/crossover.h \
	analyzer/profile/curve.c analyzer/profile/curve.h \
	analyzer/profile/prices.c analyzer/profile/prices.h \
	analyzer/profile/profile.c analyzer/profile/profile.h \
	analyzer/profile/read.c analyzer/profile/read.h \
	analyzer/profile/store.c analyzer/profile/store.h \
	analyzer/profile/write.c analyzer/profile/write.h \
	analyzer/proof/outputs.c analyzer/proof/outputs.h \
	analyzer/proof/proof.c analyzer/proof/proof.h \
	analyzer/render/affinity_json.c \
	analyzer/render/affinity_text.c \
	analyzer/render/chart_json.c \
	analyzer/render/diff_json.c \
	analyzer/render/diff_text.c \
	analyzer/render/doctor.c \
	analyzer/render/findings_text.c \
	analyzer/render/gate_json.c \
	analyzer/render/gate_text.c \
	analyzer/render/job_json.c \
	analyzer/render/job_text.c \
	analyzer/render/json.c analyzer/render/json.h \
	analyzer/render/page.c analyzer/render/page.h \
	analyzer/render/page_json.c \
	analyzer/render/plan_file.c \
	analyzer/render/plan_json.c \
	analyzer/render/plan_text.c \
	analyzer/render/profile_json.c \
	analyzer/render/profile_text.c \
	analyzer/render/render.h \
	analyzer/render/replay_json.c \
	analyzer/render/replay_text.c \
	analyzer/render/report_json.c \
	analyzer/render/report_text.c \
	analyzer/render/sentences.c analyzer/render/sentences.h \
	analyzer/render/text.c analyzer/render/text.h \
	analyzer/replay/assignment.c analyzer/replay/assignment.h \
	analyzer/replay/cpu.c analyzer/replay/cpu.h \
	analyzer/replay/estimate.c analyzer/replay/estimate.h \
	analyzer/replay/guess.c analyzer/replay/guess.h \
	analyzer/replay/layout.c analyzer/replay/layout.h \
	analyzer/replay/limits.c analyzer/replay/limits.h \
	analyzer/replay/replay.c analyzer/replay/replay.h \
	analyzer/replay/runner.c analyzer/replay/runner.h \
	analyzer/replay/script.c analyzer/replay/script.h \
	analyzer/replay/stand_in.c analyzer/replay/stand_in.h \
	analyzer/report/needs.c analyzer/report/needs.h \
	analyzer/report/report.c analyzer/report/report.h \
	analyzer/simulate/charges.c analyzer/simulate/charges.h \
	analyzer/simulate/cpu_plan.c analyzer/simulate/cpu_plan.h \
	analyzer/simulate/memory.c analyzer/simulate/memory.h \
	analyzer/simulate/simulate.c analyzer/simulate/simulate.h \
	analyzer/simulate/timeline.c analyzer/simulate/timeline.h \
	analyzer/summary/activity.c analyzer/summary/activity.h \
	analyzer/summary/blocked.c \
	analyzer/summary/buffers.c \
	analyzer/summary/calls.c \
	analyzer/summary/exposed.c \
	analyzer/summary/kernels.c \
	analyzer/summary/obstacle.c analyzer/summary/obstacle.h \
	analyzer/summary/overlap.c \
	analyzer/summary/paging.c \
	analyzer/summary/parts.h \
	analyzer/summary/phases.c \
	analyzer/summary/sites.c \
	analyzer/summary/summary.c analyzer/summary/summary.h \
	analyzer/summary/totals.c \
	analyzer/summary/transfers.c \
	analyzer/symbols/names.c analyzer/symbols/names.h \
	analyzer/symbols/sources.c analyzer/symbols/sources.h \
	analyzer/symbols/symbolizer.c analyzer/symbols/symbolizer.h \
	analyzer/trace/cursor.h \
	analyzer/trace/decoder.c analyzer/trace/decoder.h \
	analyzer/trace/deep.c analyzer/trace/deep.h \
	analyzer/trace/embed.c analyzer/trace/embed.h \
	analyzer/trace/labels.c \
	analyzer/trace/lane.h \
	analyzer/trace/parts.c analyzer/trace/parts.h \
	analyzer/trace/reader.c analyzer/trace/reader.h \
	analyzer/trace/strip.c analyzer/trace/strip.h \
	analyzer/trace/ties.c analyzer/trace/ties.h \
	analyzer/trace/trace.c analyzer/trace/trace.h \
	analyzer/trial/bench.c analyzer/trial/bench.h \
	analyzer/trial/child.c analyzer/trial/child.h \
	analyzer/trial/snapshot.c analyzer/trial/snapshot.h \
	analyzer/trial/stage.c analyzer/trial/stage.h \
	analyzer/trial/trials.c analyzer/trial/trials.h \
	analyzer/util/batch.h \
	analyzer/util/clock.h \
	analyzer/util/common.h \
	analyzer/util/escape.c analyzer/util/escape.h \
	analyzer/util/files.c analyzer/util/files.h \
	analyzer/util/index.c analyzer/util/index.h \
	analyzer/util/order.c analyzer/util/order.h \
	analyzer/util/spelling.c analyzer/util/spelling.h \
	analyzer/util/stats.c analyzer/util/stats.h \
	analyzer/util/units.c analyzer/util/units.h \
	kernels/embed.S \
	kernels/probe.h \
	kernels/stand_in.h
libanalyzer_a_CPPFLAGS = $(ANALYZER_CPPFLAGS)

bin_PROGRAMS = memspy
memspy_SOURCES = analyzer/main.c
memspy_CPPFLAGS = $(ANALYZER_CPPFLAGS)
memspy_LDADD = $(ANALYZER_LIBS)

# Machine code for every GPU generation that the toolkit knows, and PTX for later ones.
FATBINS = kernels/stand_in.fatbin kernels/probe.fatbin
$(FATBINS): kernels/%.fatbin: kernels/%.cu kernels/%.h kernels/timer.cuh
	$(NVCC_COMPILE) -arch=all-major -fatbin -o $@ $<
kernels/libanalyzer_a-embed.$(OBJEXT): $(FATBINS)

PROFILES = analyzer/profile/machines/h100.json analyzer/profile/machines/h200.json \
	analyzer/profile/machines/tk1.json analyzer/profile/machines/xavier.json \
	analyzer/profile/machines/orin.json
analyzer/profile/libanalyzer_a-bundled.$(OBJEXT): $(PROFILES)

PAGE = analyzer/page/page.html analyzer/page/page.css analyzer/page/bars.js \
	analyzer/page/curves.js analyzer/page/dom.js analyzer/page/findings.js \
	analyzer/page/format.js analyzer/page/main.js analyzer/page/modes.js \
	analyzer/page/painter.js analyzer/page/tables.js analyzer/page/timeline.js \
	analyzer/page/verdict.js
analyzer/page/libanalyzer_a-embed.$(OBJEXT): $(PAGE)

# The example of ./bootstrap demo

example: doc/example.cu
	$(NVCC_COMPILE) -g -L$(CUDA_LIBDIR) -o $@ $(srcdir)/doc/example.cu

# The manual. Man pages come from the command's help, so a cross build has none.

if NATIVE
man_MANS = memspy.1 memspy-run.1 memspy-try.1 memspy-record.1 memspy-report.1 memspy-replay.1 \
	memspy-diff.1 memspy-check.1 memspy-export.1 memspy-calibrate.1 memspy-doctor.1 memspy-strip.1
$(man_MANS): %.1: memspy$(EXEEXT) m4/manpage.sh
	$(AM_V_GEN)$(srcdir)/m4/manpage.sh ./memspy$(EXEEXT) $* >$@.new && mv $@.new $@
endif

dist_doc_DATA = README.md COPYING
nobase_dist_doc_DATA = doc/accuracy.md doc/adding-a-hook.md doc/architecture.md doc/check.md \
	doc/deep.md doc/example.cu doc/exports.md doc/findings.md doc/machines.md doc/modes.md \
	doc/nsight.md doc/page.md doc/plans.md doc/recording.md doc/reference.md doc/replay.md \
	doc/report.png doc/schema.json doc/trace-format.md doc/tutorial.md
EXTRA_DIST = bootstrap m4/bindist.sh m4/deb.sh m4/manpage.sh analyzer/cli/completion.bash \
	kernels/stand_in.cu kernels/probe.cu kernels/timer.cuh preload/libmemspy.map $(PROFILES) $(PAGE)
CLEANFILES = $(FATBINS) $(man_MANS) example

# Installing

COMPLETION = $(DESTDIR)$(datadir)/bash-completion/completions/memspy

install-data-local:
	$(MKDIR_P) $(dir $(COMPLETION))
	$(INSTALL_DATA) $(srcdir)/analyzer/cli/completion.bash $(COMPLETION)

# The library is preloaded by name, so the loader's cache must know it; nothing links with it.
install-exec-hook:
	rm -f $(DESTDIR)$(libdir)/libmemspy.la
	for file in $(OWN_CUPTI); do \
		$(MKDIR_P) $(DESTDIR)$(pkglibdir) && $(INSTALL_DATA) $$file $(DESTDIR)$(pkglibdir) || exit; \
	done
	if test -z "$(DESTDIR)" && test "$$(id -u)" = 0; then PATH="$$PATH:/sbin" ldconfig || :; fi
uninstall-hook:
	rm -f $(DESTDIR)$(libdir)/libmemspy.so $(DESTDIR)$(pkglibdir)/libcupti.so.* $(COMPLETION)

BINDIST = $(PACKAGE)-$(VERSION)-$(host_cpu)

# Installs into a folder, with a prefix and further settings. libtool warns of any such folder.
STAGE = rm -rf $(1) && $(MAKE) $(AM_MAKEFLAGS) install DESTDIR=$(abs_builddir)/$(1) \
	bindir=$(2)/bin libdir=$(2)/lib datadir=$(2)/share mandir=$(2)/share/man \
	docdir=$(2)/share/doc/memspy $(3) >/dev/null 2>$(1).log && rm $(1).log || { cat $(1).log; exit 1; }

bindist: all
	$(call STAGE,$(BINDIST),,OWN_CUPTI=)
	$(srcdir)/m4/bindist.sh $(BINDIST) $(UNWIND_LIBDIR)/libunwind.so.8
	tar -czf $(BINDIST).tar.gz $(BINDIST)
	@echo "$(BINDIST)/ and $(BINDIST).tar.gz run from any folder."

deb: all
	$(call STAGE,$(BINDIST)-deb,/usr)
	$(srcdir)/m4/deb.sh $(BINDIST)-deb $(VERSION)
	rm -rf $(BINDIST)-deb

clean-local:
	rm -rf $(BINDIST) $(BINDIST).tar.gz $(BINDIST)-deb $(PACKAGE)_*.deb

.PHONY: bindist deb

include tests/tests.am
