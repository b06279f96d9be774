#include "store/folder_reader.h"

#include <errno.h>
#include <inttypes.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/mem.h"
#include "model/event_name.h"
#include "store/folder_places.h"
#include "store/stitch.h"

#define NO_CHUNK UINT32_MAX
/* A lead-in has enough frames for a sparkline, and so few that it is read at once. */
#define LEAD_LEAST_FRAMES 10
#define LEAD_MOST_FRAMES 200
/* Decoding is most of a seek, so it goes only this far past the wanted frame. */
#define LOOK_AHEAD_FRAMES 8
/* A recorder that has written nothing for so long beyond two of its intervals has ended. */
#define SILENCE_NS (10 * NS_PER_S)

/* The frames that were given from one chunk. */
struct stretch {
    uint64_t first_index; /* as for folder_reader_reread */
    uint32_t chunk, first_frame;
    uint32_t previous; /* the chunk whose frames came just before, or NO_CHUNK */
};

struct loaded_chunk {
    struct chunk chunk;
    size_t position;
    size_t tried_count; /* of its frames; 0 while it holds no chunk */
    int open_errno;
};

struct folder_reader {
    const char *name;
    struct folder_index index;
    struct stitch stitch;
    struct strbuf remark;
    struct loaded_chunk loaded, earlier; /* a screen rereads frames on both sides of a seam */

    size_t at_chunk, at_frame, at_loss;
    struct folder_place wanted; /* the frames before it are a lead-in */
    bool leads_in;              /* the frame last given was */
    bool is_awaited;            /* a screen waits for the wanted frame */
    struct moment from, to;
    size_t to_chunk; /* the one in which `to` ends the span */
    size_t previous; /* as in a stretch */
    uint64_t given_count;
    VEC(struct stretch) stretches;
};

static const struct folder_chunk *chunk_at(const struct folder_reader *reader, size_t position)
{
    return &reader->index.chunks.items[position];
}

static const struct chunk_entry *last_entry(const struct folder_reader *reader)
{
    return &chunk_at(reader, reader->index.chunks.count - 1)->entry;
}

static void load_frames(struct folder_reader *reader, size_t position, size_t limit)
{
    const struct folder_chunk *chunk = chunk_at(reader, position);
    int fd = folder_index_open(&reader->index, chunk->segment);
    reader->loaded.open_errno = fd < 0 ? errno : 0;
    reader->loaded.chunk.frame_count = 0;
    reader->loaded.position = position;
    reader->loaded.tried_count = u64_min(limit, chunk->entry.frame_count);
    if (fd < 0)
        return;
    segment_read_chunk(fd, &chunk->entry, limit, &reader->loaded.chunk);
    close(fd);
}

/* Afterwards `loaded` has that frame, unless it cannot be read. */
static void load(struct folder_reader *reader, size_t position, size_t number)
{
    if (reader->loaded.position != position) {
        struct loaded_chunk earlier = reader->earlier;
        reader->earlier = reader->loaded;
        reader->loaded = earlier;
    }
    if (reader->loaded.position == position && number < reader->loaded.tried_count)
        return;
    bool is_sought =
        reader->is_awaited && position == reader->wanted.chunk && number <= reader->wanted.frame;
    load_frames(reader, position,
                is_sought ? reader->wanted.frame + LOOK_AHEAD_FRAMES : CHUNK_FRAME_LIMIT);
}

static void add_note(struct frame *frame, struct strbuf *text)
{
    frame_add_note(frame, strbuf_text(text));
    strbuf_free(text);
}

static void note_gap(const struct folder_reader *reader, size_t previous, size_t position,
                     struct frame *frame)
{
    const struct chunk_entry *before = &chunk_at(reader, previous)->entry;
    const struct chunk_entry *after = &chunk_at(reader, position)->entry;
    bool restarted = before->origin.run_id != after->origin.run_id;
    const char *why = before->origin.boot_id != after->origin.boot_id
                          ? "the machine was started again"
                      : restarted                   ? "the recorder was started again"
                      : reader->loaded.chunk.missed ? reader->loaded.chunk.missed
                      : before->last_seq + after->frame_count != after->last_seq
                          ? "that part has been removed or is damaged"
                      : frame->suspended_ns                               ? "the machine slept"
                      : after->start_ns > before->end_ns + CHUNK_SLACK_NS ? "counting was stopped"
                                                                          : NULL;
    struct strbuf text = {0};
    if (why) {
        strbuf_printf(&text, "nothing is recorded from %s to %s: %s",
                      moment_text(before->wall_end_ns).text, moment_text(after->wall_start_ns).text,
                      why);
        add_note(frame, &text);
    }
    int64_t step_ns = folder_clock_step(before, after);
    if (step_ns) {
        strbuf_printf(
            &text, "the clock was set %s by %s after %s", step_ns < 0 ? "back" : "forward",
            units_duration(step_ns < 0 ? -(uint64_t)step_ns : (uint64_t)step_ns, true).text,
            moment_text(before->wall_end_ns).text);
        add_note(frame, &text);
    }
}

/* Nothing is lost when the recorder gets no CPU, but the detail of that time. */
static void note_delay(struct frame *frame)
{
    if (frame->elapsed_ns / 2 < u64_max(frame->interval_ns, NS_PER_S) || !frame->interval_ns)
        return;
    struct strbuf text = {0};
    strbuf_printf(&text, "the recorder was held up: one interval covers the %s up to %s",
                  units_duration(frame->elapsed_ns, true).text,
                  moment_text(frame->clocks[FRAME_CLOCK_WALL].value_ns).text);
    add_note(frame, &text);
}

static struct frame *make_frame(struct folder_reader *reader, const struct stretch *stretch,
                                size_t number, bool with_profile)
{
    load(reader, stretch->chunk, number);
    struct frame *frame = chunk_frame(&reader->loaded.chunk, number, with_profile, NULL);
    if (!frame)
        return NULL;
    stitch_frame(&reader->stitch, chunk_at(reader, stretch->chunk), frame);
    if (number == 0 && stretch->previous != NO_CHUNK)
        note_gap(reader, stretch->previous, stretch->chunk, frame);
    note_delay(frame);
    return frame;
}

static const char *segment_text(const struct folder_reader *reader, size_t segment,
                                struct strbuf *text)
{
    strbuf_puts(text, reader->name);
    if (!reader->index.is_alone)
        strbuf_printf(text, "%s%s", text->bytes[text->length - 1] == '/' ? "" : "/",
                      segment_file_name(&reader->index.segments.items[segment], SEGMENT_DATA).text);
    return text->bytes;
}

static enum recording_status report_loss(const struct folder_reader *reader,
                                         const struct folder_loss *loss, struct error *error)
{
    struct strbuf file = {0};
    segment_text(reader, loss->segment, &file);
    if (loss->open_errno)
        error_fail(error, "cannot read %s: %s", file.bytes, strerror(loss->open_errno));
    else if (loss->newer_format)
        error_fail(error, "%s is a recording of format %" PRIu32 ": use a newer ratetop for it",
                   file.bytes, loss->newer_format);
    else if (loss->before > 0)
        error_fail(error, "%s is damaged: skipped what cannot be read after %s", file.bytes,
                   moment_text(chunk_at(reader, loss->before - 1)->entry.wall_end_ns).text);
    else
        error_fail(error, "%s is damaged: skipped what cannot be read at its start", file.bytes);
    strbuf_free(&file);
    return RECORDING_DAMAGE;
}

static void leave_chunk(struct folder_reader *reader)
{
    reader->at_chunk++;
    reader->at_frame = 0;
}

/* Gives up the rest of the chunk. One that the recorder has removed meanwhile is no damage. */
static enum recording_status skip_rest(struct folder_reader *reader, struct error *error)
{
    const struct folder_chunk *chunk = chunk_at(reader, reader->at_chunk);
    size_t lost = chunk->entry.frame_count - reader->at_frame;
    leave_chunk(reader);
    if (reader->loaded.open_errno == ENOENT)
        return RECORDING_WAIT;
    if (reader->loaded.open_errno)
        return report_loss(reader,
                           &(struct folder_loss){.segment = chunk->segment,
                                                 .open_errno = reader->loaded.open_errno},
                           error);
    struct strbuf file = {0};
    error_fail(error, "%s is damaged: skipped %zu frame%s up to %s",
               segment_text(reader, chunk->segment, &file), lost, lost == 1 ? "" : "s",
               moment_text(chunk->entry.wall_end_ns).text);
    strbuf_free(&file);
    return RECORDING_DAMAGE;
}

static int compare_with_wanted(const struct folder_reader *reader)
{
    int order = ORDER(reader->at_chunk, reader->wanted.chunk);
    return order ? order : ORDER(reader->at_frame, reader->wanted.frame);
}

/* The span's first frame may reach beyond it. */
static bool is_past_span(const struct folder_reader *reader, uint64_t wall_ns, uint64_t elapsed_ns)
{
    if (reader->at_chunk != reader->to_chunk)
        return reader->at_chunk > reader->to_chunk;
    uint64_t to_ns = folder_chunk_time(chunk_at(reader, reader->at_chunk), reader->to);
    bool is_first = reader->previous == NO_CHUNK || compare_with_wanted(reader) <= 0;
    return (is_first ? u64_excess(wall_ns, elapsed_ns) : wall_ns) > to_ns;
}

static enum recording_status take_frame(struct folder_reader *reader, struct frame **frame,
                                        struct error *error)
{
    struct stretch stretch = {reader->given_count, (uint32_t)reader->at_chunk,
                              (uint32_t)reader->at_frame, (uint32_t)reader->previous};
    *frame = make_frame(reader, &stretch, reader->at_frame, true);
    if (!*frame)
        return skip_rest(reader, error);
    if (is_past_span(reader, (*frame)->clocks[FRAME_CLOCK_WALL].value_ns, (*frame)->elapsed_ns)) {
        frame_release(*frame);
        *frame = NULL;
        return RECORDING_END;
    }
    if (reader->previous != reader->at_chunk)
        vec_push(&reader->stretches, stretch);
    reader->previous = reader->at_chunk;
    reader->leads_in = compare_with_wanted(reader) < 0;
    reader->at_frame++;
    reader->given_count++;
    return RECORDING_FRAME;
}

enum recording_status folder_reader_next(struct folder_reader *reader, struct frame **frame,
                                         struct error *error)
{
    const struct folder_index *index = &reader->index;
    /* The last chunk is never left, since it may grow. */
    if (reader->at_chunk + 1 < index->chunks.count &&
        reader->at_frame >= chunk_at(reader, reader->at_chunk)->entry.frame_count)
        leave_chunk(reader);
    bool has_frame = reader->at_chunk < index->chunks.count &&
                     reader->at_frame < chunk_at(reader, reader->at_chunk)->entry.frame_count;
    size_t reached = has_frame ? reader->at_chunk : index->chunks.count;
    if (reader->at_loss < index->losses.count &&
        index->losses.items[reader->at_loss].before <= u64_min(reached, reader->to_chunk))
        return report_loss(reader, &index->losses.items[reader->at_loss++], error);
    if (!has_frame || (reader->at_frame == 0 &&
                       is_past_span(reader, chunk_at(reader, reached)->entry.wall_start_ns, 0)))
        return RECORDING_END;
    return take_frame(reader, frame, error);
}

struct frame *folder_reader_reread(struct folder_reader *reader, uint64_t index, bool with_profile)
{
    if (index >= reader->given_count)
        return NULL;
    const struct stretch *stretch = &reader->stretches.items[reader->stretches.count - 1];
    while (stretch->first_index > index)
        stretch--;
    return make_frame(reader, stretch, stretch->first_frame + index - stretch->first_index,
                      with_profile);
}

/* The first frame of the chunk that ends at that time or later. The marks say about which. */
static size_t find_frame(struct folder_reader *reader, size_t position, uint64_t wall_ns)
{
    struct index_mark marks[CHUNK_FRAME_LIMIT];
    size_t count = chunk_entry_marks(&chunk_at(reader, position)->entry, marks), number = 0;
    while (number + 1 < count && marks[number].wall_end_ns + NS_PER_MS < wall_ns)
        number++;
    if (number + 1 >= count || marks[number].wall_end_ns >= wall_ns)
        return number;
    load(reader, position, number);
    struct frame *frame = chunk_frame(&reader->loaded.chunk, number, false, NULL);
    number += frame && frame->clocks[FRAME_CLOCK_WALL].value_ns < wall_ns;
    frame_release(frame);
    return number;
}

/* Losses are reported from those just before the chunk `first_reported`. */
static void start_at(struct folder_reader *reader, struct folder_place place, size_t first_reported)
{
    reader->wanted = place;
    reader->at_chunk = place.chunk;
    reader->at_frame = place.frame;
    reader->previous = NO_CHUNK;
    for (reader->at_loss = 0; reader->at_loss < reader->index.losses.count &&
                              reader->index.losses.items[reader->at_loss].before < first_reported;)
        reader->at_loss++;
}

/* `position` is that of a chunk. */
static void go_to(struct folder_reader *reader, size_t position)
{
    const struct folder_chunk *chunk = chunk_at(reader, position);
    uint64_t wall_ns = folder_chunk_time(chunk, reader->from);
    /* What is lost just before the chunk may have been in the span. */
    start_at(reader, (struct folder_place){position, find_frame(reader, position, wall_ns)},
             position + (wall_ns >= chunk->entry.wall_start_ns));
}

static void settle(const struct folder_reader *reader, struct span *span)
{
    span_settle(span, chunk_at(reader, 0)->entry.wall_start_ns, last_entry(reader)->wall_end_ns);
}

static void remark_on_start(struct folder_reader *reader)
{
    const struct folder_chunk *chunk = chunk_at(reader, reader->at_chunk);
    uint64_t wall_ns = folder_chunk_time(chunk, reader->from);
    if (u64_sum(wall_ns, NS_PER_S) < chunk->entry.wall_start_ns)
        strbuf_printf(&reader->remark, "nothing is recorded at %s, so this starts at %s",
                      moment_text(wall_ns).text, moment_text(chunk->entry.wall_start_ns).text);
    else if (folder_index_find(&reader->index, reader->from, 0) != reader->at_chunk)
        strbuf_printf(
            &reader->remark,
            "the clock was set back, and showed %s more than once: this starts at the last",
            moment_text(wall_ns).text);
}

static void begin_seek(struct folder_reader *reader)
{
    folder_index_update(&reader->index);
    strbuf_free(&reader->remark);
    reader->to_chunk = SIZE_MAX;
}

void folder_reader_seek(struct folder_reader *reader, struct span span)
{
    const struct folder_index *index = &reader->index;
    begin_seek(reader);
    settle(reader, &span);
    reader->from = span.from;
    size_t found = u64_max(folder_index_find_last(index, span.from), index->first_kept);
    go_to(reader, u64_min(found, index->chunks.count - 1));
    if (found < index->chunks.count)
        remark_on_start(reader);
    else
        strbuf_printf(&reader->remark, "nothing is recorded after %s",
                      moment_text(last_entry(reader)->wall_end_ns).text);
}

void folder_reader_seek_seq(struct folder_reader *reader, uint64_t seq)
{
    begin_seek(reader);
    struct folder_place place = folder_place_of_seq(&reader->index, seq);
    start_at(reader, place, place.chunk + 1);
}

void folder_reader_lead_in(struct folder_reader *reader, uint64_t lead_ns)
{
    const struct folder_index *index = &reader->index;
    struct folder_place place = reader->wanted;
    reader->is_awaited = true;
    uint64_t start_ns = u64_excess(folder_place_axis_ns(index, place), lead_ns);
    for (size_t count = 0; count < LEAD_MOST_FRAMES; count++)
        if ((count >= LEAD_LEAST_FRAMES && folder_place_axis_ns(index, place) <= start_ns) ||
            !folder_place_step(index, &place, -1))
            break;
    reader->at_chunk = place.chunk;
    reader->at_frame = place.frame;
}

bool folder_reader_is_leading_in(const struct folder_reader *reader)
{
    return reader->leads_in;
}

static bool enter_span(struct folder_reader *reader, struct span span, struct error *error)
{
    const struct folder_index *index = &reader->index;
    settle(reader, &span);
    reader->from = span.from;
    reader->to = span.to;
    size_t first = span.from.kind ? folder_index_find_last(index, span.from) : 0;
    reader->to_chunk = span.to.kind ? folder_index_find(index, span.to, first) : SIZE_MAX;
    if (first < index->chunks.count) {
        go_to(reader, first);
        if (span.from.kind)
            remark_on_start(reader);
        if (!is_past_span(reader, chunk_at(reader, first)->entry.wall_start_ns, 0) &&
            (span.from.kind != span.to.kind || span.from.ns <= span.to.ns))
            return true;
    }
    return span_refuse(&span, reader->name, chunk_at(reader, 0)->entry.wall_start_ns,
                       last_entry(reader)->wall_end_ns, error);
}

static void add_columns(struct run_info *all, const struct run_info *run)
{
    all->fields = fields_union(all->fields, run->fields);
    VEC_FOREACH (event, &run->events) {
        bool is_new = all->events.count < FRAME_EVENT_LIMIT;
        VEC_FOREACH (known, &all->events)
            is_new = is_new && !event_names_equal(known->name, event->name);
        if (is_new)
            vec_push(&all->events, frame_event_copy(event, &all->arena));
    }
    VEC_FOREACH (metric, &run->metrics) {
        bool is_new = true;
        VEC_FOREACH (known, &all->metrics)
            is_new = is_new && strcasecmp(known->name, metric->name) != 0;
        if (is_new)
            vec_push(&all->metrics, run_metric_copy(metric, &all->arena));
    }
}

static void add_run(struct folder_reader *reader, struct run_info *all, const struct run_info *run)
{
    add_columns(all, run);
    if (all->version) {
        if (!reader->remark.length && strcmp(all->target, run->target) != 0)
            strbuf_puts(&reader->remark, "the runs in this folder watched different targets; "
                                         "--from and --to choose among them");
        return;
    }
    all->version = arena_strdup(&all->arena, run->version);
    all->clock = arena_strdup(&all->arena, run->clock);
    all->source = arena_strdup(&all->arena, run->source);
    all->target = arena_strdup(&all->arena, run->target);
    all->host = arena_strdup(&all->arena, run->host);
    all->whole_machine = run->whole_machine;
    all->has_pmu = run->has_pmu;
    all->launched = run->launched;
}

/* The first run in the span gives the description, and each adds its events and fields. */
static bool describe_runs(struct folder_reader *reader, struct run_info *all, struct error *error)
{
    size_t described = SIZE_MAX;
    for (size_t i = reader->at_chunk; i < reader->index.chunks.count && i <= reader->to_chunk;
         i++) {
        const struct folder_chunk *chunk = chunk_at(reader, i);
        bool is_past = i == reader->to_chunk &&
                       chunk->entry.wall_start_ns > folder_chunk_time(chunk, reader->to);
        if (chunk->run == described || is_past)
            continue;
        load_frames(reader, i, 1);
        if (reader->loaded.chunk.frame_count) {
            add_run(reader, all, &reader->loaded.chunk.run);
            described = chunk->run;
        }
    }
    reader->loaded.tried_count = 0;
    return all->version ||
           error_fail(error, "%s is damaged: no frame that was asked for can be read",
                      reader->name);
}

static bool read_index(struct folder_reader *reader, struct error *error)
{
    int cause = folder_index_update(&reader->index);
    if (cause)
        return error_fail(error, "cannot read %s: %s", reader->name, strerror(cause));
    if (reader->index.chunks.count)
        return true;
    if (!reader->index.losses.count)
        return error_fail(error, "%s holds no recorded interval%s", reader->name,
                          reader->index.is_alone ? "" : "; ratetop --record fills a folder");
    report_loss(reader, reader->index.losses.items, error);
    return false;
}

struct folder_reader *folder_reader_open(int fd, const char *name, const struct span *span,
                                         struct run_info *run, struct error *error)
{
    struct stat status;
    struct folder_reader *reader = mem_zeroed(1, sizeof *reader);
    reader->name = name;
    reader->index.fd = fd;
    reader->index.is_alone = fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
    if (read_index(reader, error) && enter_span(reader, *span, error) &&
        describe_runs(reader, run, error))
        return reader;
    folder_reader_close(reader);
    return NULL;
}

void folder_reader_close(struct folder_reader *reader)
{
    if (!reader)
        return;
    folder_index_free(&reader->index);
    stitch_free(&reader->stitch);
    chunk_free(&reader->loaded.chunk);
    chunk_free(&reader->earlier.chunk);
    strbuf_free(&reader->remark);
    vec_free(&reader->stretches);
    free(reader);
}

const char *folder_reader_remark(const struct folder_reader *reader)
{
    return reader->remark.bytes;
}

const struct folder_index *folder_reader_index(const struct folder_reader *reader)
{
    return &reader->index;
}

bool folder_reader_follow(struct folder_reader *reader)
{
    if (reader->to_chunk != SIZE_MAX)
        return false;
    uint64_t end_ns = last_entry(reader)->wall_end_ns;
    folder_index_update(&reader->index);
    const struct folder_chunk *last = chunk_at(reader, reader->index.chunks.count - 1);
    uint64_t interval_ns = (last->entry.end_ns - last->entry.start_ns) / last->entry.frame_count;
    uint64_t silent_ns = moment_now_ns() - (last->entry.wall_end_ns + last->step_ns);
    return last->entry.wall_end_ns != end_ns || silent_ns < SILENCE_NS + 2 * interval_ns;
}
