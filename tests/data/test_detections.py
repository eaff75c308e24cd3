import json

import pytest
from support import public_data

import mlci

LINES = "2,-1,10,20,30,40,0.9,-1,-1,-1\n1,7,1.5,2,3,4,0.2,-1,-1,-1\n"


def rows(data, *columns):
    return data.read().frame.select(columns).collect().rows()


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


def test_mot_names_each_video_by_its_file_or_folder(tmp_path):
    for name in ("A/det/det.txt", "B/det_yolo.txt", "out/C.1.txt"):
        write(tmp_path / name, LINES)
    write(tmp_path / "out/D.txt", "")
    found = rows(mlci.Data.mot(tmp_path / "**/*.txt"), "video", "frame", "track", "left", "score")
    assert found == [
        (v, *row) for v in ("A", "B", "C.1") for row in [(2, None, 10, 0.9), (1, 7, 1.5, 0.2)]
    ]
    write(tmp_path / "A/gt/gt.txt", LINES)
    with pytest.raises(mlci.MlciError, match="both of the video A"):
        mlci.Data.mot(tmp_path / "A/*/*.txt").read()


def test_a_frame_outlives_its_ignored_or_faint_boxes(tmp_path):
    path = write(tmp_path / "gt.txt", "1,1,5,5,9,9,0,7,1\n2,1,5,5,9,9,0,7,1\n2,2,6,5,9,9,1,1,1\n")
    assert rows(mlci.Data.mot(path, truth=True), "frame", "left") == [(1, None), (2, 6)]
    faint = mlci.Data.mot(write(tmp_path / "det.txt", LINES), min_score=0.5)
    assert rows(faint, "frame", "left", "score") == [(2, 10, 0.9), (1, None, None)]


@pytest.mark.parametrize(
    ("text", "words"),
    [("1,2,3\n", "has 3 columns"), (LINES + "3,1,x,2,3,4,1,1,1,1\n", "row 3: left cannot be 'x'")],
)
def test_a_file_that_is_not_mot(tmp_path, text, words):
    with pytest.raises(mlci.MlciError, match=words):
        mlci.Data.mot(write(tmp_path / "a.txt", text)).read()


def test_the_public_videos():
    table = mlci.Data.mot(public_data("mot") / "*/det_frcnn.txt").read()
    assert (table.height, len(table.distinct("video"))) == (28_205, 6)


def test_coco(tmp_path):
    box = {"image_id": 11, "category_id": 3, "bbox": [1, 2, 3.5, 4]}
    images = [{"id": 10 + f, "video_id": 5, "frame_id": f, "file_name": f"{f}.jpg"} for f in (0, 1)]
    annotations = [box | {"instance_id": 8}, box | {"iscrowd": 1}]
    truth = write(tmp_path / "truth.json", {"images": images, "annotations": annotations})
    results = write(tmp_path / "results.json", [box | {"score": 0.7}])
    columns = "video", "frame", "width", "category", "file_name"
    assert rows(mlci.Data.coco(results), *columns) == [(0, 11, 3.5, 3, None)]
    named = [(5, 1, 3.5, 3, "1.jpg"), (5, 0, None, None, "0.jpg")]
    assert rows(mlci.Data.coco(results, images=truth), *columns) == named
    assert rows(mlci.Data.coco(truth, truth=True), *columns) == named
    assert rows(mlci.Data.coco(truth, truth=True), "track") == [(8,), (None,)]
    with pytest.raises(mlci.MlciError, match="give truth=True"):
        mlci.Data.coco(truth).read()
    with pytest.raises(mlci.MlciError, match="image 99, which is not listed"):
        mlci.Data.coco(write(results, [box | {"score": 1, "image_id": 99}]), images=truth).read()
    assert rows(mlci.Data.coco(write(results, [])), "frame") == []
